//! Segments that are larger than the process may have.

use crate::peer::{Name, fork};
use std::fs;
use wavequeue::shm::{Error, MessageSegment, Segment, StreamSegment};

const LARGE: usize = 1 << 30;

fn limit(resource: libc::__rlimit_resource_t, bytes: usize) {
    let limit = libc::rlimit { rlim_cur: bytes as _, rlim_max: bytes as _ };
    // SAFETY: a plain system call, which affects only this child.
    assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
}

/// Makes every call of `fallocate` kill this process.
fn forbid_taking_pages() {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET, BPF_W};
    let step = |code: u32, k, jf| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ, libc::SYS_fallocate as u32, 1),
        step(BPF_RET, libc::SECCOMP_RET_KILL_PROCESS, 0),
        step(BPF_RET, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: plain system calls, which affect only this child.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(
            libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program),
            0
        );
    }
}

/// Why each kind of segment is refused, if it has `LARGE` bytes. No page is taken, and no name is left.
fn refusals() -> [Error; 4] {
    forbid_taking_pages();
    let name = Name::new();
    let errors = [
        Segment::<u8>::create(&name, LARGE).unwrap_err(),
        Segment::<u8>::anonymous(LARGE).unwrap_err(),
        MessageSegment::anonymous(LARGE).unwrap_err(),
        StreamSegment::<u64>::anonymous(LARGE / 8).unwrap_err(),
    ];
    assert!(!fs::exists(name.path()).unwrap());
    errors
}

#[test]
fn a_segment_that_cannot_be_mapped_takes_no_pages() {
    fork(|| {
        limit(libc::RLIMIT_AS, LARGE);
        // The named one may not fit in `/dev/shm` either.
        for error in &refusals()[1..] {
            assert!(error.to_string().starts_with("cannot map the segment"), "{error}");
        }
    })
    .finish();
}

#[test]
fn a_segment_above_the_limit_on_files_is_refused_without_a_signal() {
    fork(|| {
        limit(libc::RLIMIT_FSIZE, LARGE);
        assert!(refusals().iter().all(|error| matches!(error, Error::NoSpace(_))));
    })
    .finish();
}
