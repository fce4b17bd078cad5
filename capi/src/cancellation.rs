//! Keeps `pthread_cancel` out of the library. It would unwind through Rust's frames, which aborts the
//! process, from any `open`, `close` or sleep here, and from any in a handler.

use std::ffi::c_int;

/// cbindgen:ignore
const PTHREAD_CANCEL_DISABLE: c_int = 1;

unsafe extern "C" {
    /// cbindgen:ignore
    safe fn pthread_setcancelstate(state: c_int, old_state: &mut c_int) -> c_int;
}

/// While it lives, a request to cancel this thread stays pending.
pub struct Uncancellable {
    old_state: c_int,
}

impl Uncancellable {
    pub fn new() -> Self {
        let mut old_state = 0;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut old_state);
        Self { old_state }
    }
}

impl Drop for Uncancellable {
    fn drop(&mut self) {
        pthread_setcancelstate(self.old_state, &mut 0);
    }
}
