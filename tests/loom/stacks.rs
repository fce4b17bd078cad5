//! Keeps the stacks of loom's threads for the next execution.
//!
//! Loom maps, guards and unmaps a stack for each thread of each execution, which takes longer than the
//! execution itself. It has no setting for this, so these functions stand in for the C library's.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

use std::cell::Cell;
use std::ffi::{c_int, c_long, c_void};
use std::ptr::null_mut;

const SYS_MMAP: c_long = 9;
const SYS_MPROTECT: c_long = 10;
const SYS_MUNMAP: c_long = 11;
const MAP_STACK: c_int = 0x20000;

/// The sizes of the stacks of a model's own thread and of the rest, each with its guard page.
const STACK_BYTES: [usize; 2] = [36 << 10, 132 << 10];

#[derive(Clone, Copy)]
struct Stack {
    base: *mut c_void,
    len: usize,
    is_guarded: bool,
    is_in_use: bool,
}

thread_local! {
    static STACKS: [Cell<Stack>; loom::MAX_THREADS] =
        const { [const { Cell::new(Stack { base: null_mut(), len: 0, is_guarded: false, is_in_use: false }) }; _] };
}

unsafe extern "C" {
    fn syscall(number: c_long, ...) -> c_long;
}

/// Changes the first stack for which `is_it` holds, and returns it as it was.
fn change(is_it: impl Fn(Stack) -> bool, change: impl FnOnce(Stack) -> Stack) -> Option<Stack> {
    STACKS.with(|stacks| {
        let stack = stacks.iter().find(|stack| is_it(stack.get()))?;
        Some(stack.replace(change(stack.get())))
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    at: *mut c_void,
    len: usize,
    access: c_int,
    flags: c_int,
    fd: c_int,
    offset: c_long,
) -> *mut c_void {
    let is_stack = flags & MAP_STACK != 0 && STACK_BYTES.contains(&len);
    let is_spare = |stack: Stack| is_stack && stack.len == len && !stack.is_in_use;
    if let Some(stack) = change(is_spare, |stack| Stack { is_in_use: true, ..stack }) {
        return stack.base;
    }
    let [access, flags, fd] = [access, flags, fd].map(c_long::from);
    // SAFETY: this is the call that the caller asked for.
    let result = unsafe { syscall(SYS_MMAP, at, len, access, flags, fd, offset) };
    let base = result as *mut c_void;
    let is_room = |stack: Stack| is_stack && result != -1 && stack.base.is_null();
    change(is_room, |_| Stack { base, len, is_guarded: false, is_in_use: true });
    base
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mprotect(at: *mut c_void, len: usize, access: c_int) -> c_int {
    match change(
        |stack| stack.is_in_use && stack.base == at,
        |stack| Stack { is_guarded: true, ..stack },
    ) {
        Some(Stack { is_guarded: true, .. }) => 0,
        // SAFETY: this is the call that the caller asked for.
        _ => unsafe { syscall(SYS_MPROTECT, at, len, c_long::from(access)) as c_int },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn munmap(at: *mut c_void, len: usize) -> c_int {
    match change(
        |stack| stack.is_in_use && stack.base == at,
        |stack| Stack { is_in_use: false, ..stack },
    ) {
        Some(_) => 0,
        // SAFETY: this is the call that the caller asked for.
        None => unsafe { syscall(SYS_MUNMAP, at, len) as c_int },
    }
}
