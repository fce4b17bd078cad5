//! What a C program cannot test. `tests/calls.c` has the rest.

use crate::error::{guard, wavequeue_last_error};
use crate::status::Status::*;
use std::ffi::CStr;

fn last_error() -> String {
    // SAFETY: the text is a C string, and no call fails while it is copied.
    unsafe { CStr::from_ptr(wavequeue_last_error()) }.to_string_lossy().into()
}

#[test]
fn a_panic_becomes_a_status() {
    assert_eq!(guard(|| panic!("a fixed text")), WAVEQUEUE_INTERNAL);
    assert_eq!(last_error(), "wavequeue panicked: a fixed text");
    let number = std::hint::black_box(7);
    assert_eq!(guard(|| panic!("number {number}")), WAVEQUEUE_INTERNAL);
    assert_eq!(last_error(), "wavequeue panicked: number 7");
}

/// With `WAVEQUEUE_WRITE_HEADER` set, it rewrites the header first.
#[test]
fn the_header_is_current() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(root.join("cbindgen.toml")).unwrap();
    let builder = cbindgen::Builder::new().with_config(config).with_src(root.join("src/lib.rs"));
    let (path, mut current) = (root.join("include/wavequeue.h"), Vec::new());
    builder.generate().unwrap().write(&mut current);
    if std::env::var_os("WAVEQUEUE_WRITE_HEADER").is_some() {
        std::fs::write(&path, &current).unwrap();
    }
    assert!(std::fs::read(&path).unwrap() == current, "run `make -C capi header`");
}
