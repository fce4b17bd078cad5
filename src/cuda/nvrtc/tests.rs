//! CI runs the tests named `any_` under NVRTC 12.0 and 13.0, and the others under the one they name.

use super::*;

const DRIVER: Version = Version { major: 13, minor: 0 };

#[track_caller]
fn assert_compiles(source: &str, sm: i32) {
    let code = cubin(source, sm, DRIVER).unwrap_or_else(|error| panic!("{error}"));
    assert!(code.starts_with(b"\x7fELF"));
}

#[test]
#[ignore = "needs NVRTC 13"]
fn v13_compiles_every_template() {
    for sm in [75, 90] {
        assert_compiles(include_str!("../../../tests/gpu/kernels/every_template.cu"), sm);
    }
}

#[test]
#[ignore = "needs NVRTC 12"]
fn v12_compiles_every_template_for_sm_70() {
    assert_compiles(include_str!("../../../tests/gpu/kernels/every_template.cu"), 70);
}

#[test]
#[ignore = "needs NVRTC 13"]
fn v13_compiles_the_kernels_that_only_a_gpu_runs() {
    let source = concat!(
        "#define WORDS 3\n",
        include_str!("../../../examples/scan/scan.cu"),
        include_str!("../../../tests/gpu/kernels/item.cu"),
        include_str!("../../../tests/gpu/kernels/queue.cu"),
        include_str!("../../../tests/gpu/kernels/stream.cu"),
        include_str!("../../../tests/gpu/kernels/waits.cu"),
    );
    assert_compiles(source, 90);
}

#[test]
#[ignore = "needs NVRTC"]
fn any_reports_the_line_of_a_mistake() {
    let Err(Error::Compile(log)) = cubin("\nint x = nonsense;", 90, DRIVER) else {
        panic!("it compiled")
    };
    assert!(log.contains("kernel.cu(2)") && log.contains("nonsense"), "{log}");
}

#[test]
#[ignore = "needs NVRTC 13"]
fn v13_names_the_gpu_or_driver_that_it_does_not_suit() {
    let nvrtc = Nvrtc::open(NAMES[0]).unwrap();
    let message = |sm, driver| nvrtc.check(sm, driver).unwrap_err().to_string();
    assert!(message(70, DRIVER).ends_with("cannot compile for this GPU, sm_70: use CUDA 12's"));
    assert!(message(61, DRIVER).ends_with("sm_61, and sm_70 or later is needed"));
    assert!(message(90, Version { major: 12, minor: 4 }).ends_with("a driver for CUDA 12.4"));
}

functions! {
    Ptx {
        fn nvrtcGetPTXSize(program: Program, len: &mut usize);
        fn nvrtcGetPTX(program: Program, ptx: *mut u8);
    }
}

/// The oldest NVRTC and the oldest GPU give PTX that every supported driver loads.
#[test]
#[ignore = "needs NVRTC 12.0"]
fn v12_makes_the_builtin_ptx() {
    let nvrtc = Nvrtc::open(NAMES[1]).unwrap();
    assert_eq!(nvrtc.version, Version::OLDEST);
    let ptx = nvrtc.compile(include_str!("../builtin.cu"), "compute_70", |program| {
        let mut len = 0;
        // SAFETY: the table follows `nvrtc.h`, and NVRTC writes as many bytes as it announces.
        unsafe {
            let api = Ptx::of(library::open(NAMES[1]).unwrap()).unwrap();
            api.nvrtcGetPTXSize(program, &mut len)?;
            let mut ptx = vec![0; len];
            api.nvrtcGetPTX(program, ptx.as_mut_ptr()).map(|()| ptx)
        }
    });
    let ptx = String::from_utf8(ptx.unwrap()).unwrap();
    let is_code = |line: &&str| !matches!(line.trim(), "" | "\0") && !line.trim().starts_with("//");
    // NVRTC also defines each of the header's constants, used or not.
    let is_used = |line: &&str| match line.strip_prefix(".global .align ") {
        Some(rest) => ptx.matches(rest.split([' ', '[', ';']).nth(2).unwrap()).count() > 1,
        None => true,
    };
    let mut text = String::from("// Generated from builtin.cu, by `v12_makes_the_builtin_ptx`.\n");
    text.extend(ptx.lines().filter(is_code).filter(is_used).flat_map(|line| [line, "\n"]));
    if text != include_str!("../builtin.ptx") {
        let fresh = std::env::temp_dir().join("builtin.ptx");
        std::fs::write(&fresh, text).unwrap();
        panic!("the header has changed: copy {} to src/cuda", fresh.display());
    }
}
