//! Checks what C passes, and turns it into Rust's types.

use crate::error::{Result, fail};
use crate::status::Status::*;
use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::time::Duration;
use wavequeue::Position;

/// How long a call may wait, in nanoseconds.
pub type Timeout = i64;
/// A timeout: a call that would have to wait fails at once.
pub const WAVEQUEUE_NO_WAIT: Timeout = 0;
/// A timeout that never ends. Other negative numbers are errors.
pub const WAVEQUEUE_FOREVER: Timeout = -1;

/// `None` for a call that does not wait.
pub fn wait_for(timeout: Timeout) -> Result<Option<Duration>> {
    match timeout {
        WAVEQUEUE_NO_WAIT => Ok(None),
        WAVEQUEUE_FOREVER => Ok(Some(Duration::MAX)),
        1.. => Ok(Some(Duration::from_nanos(timeout.cast_unsigned()))),
        _ => Err(fail(WAVEQUEUE_BAD_ARGUMENT, format_args!("the timeout {timeout} is negative"))),
    }
}

pub fn not_null<T>(pointer: Option<T>, what: &str) -> Result<T> {
    pointer.ok_or_else(|| fail(WAVEQUEUE_NULL_POINTER, format_args!("`{what}` is null")))
}

/// The place for a result, which holds `initial` if the call fails.
pub fn output<'a, T>(
    place: Option<&'a mut MaybeUninit<T>>,
    initial: T,
    what: &str,
) -> Result<&'a mut T> {
    Ok(not_null(place, what)?.write(initial))
}

pub fn report(place: Option<&mut MaybeUninit<u64>>, position: Position) {
    if let Some(place) = place {
        place.write(position.get());
    }
}

/// # Safety
/// `name` is null or a C string.
pub unsafe fn text<'a>(name: *const c_char) -> Result<&'a str> {
    let name = not_null(NonNull::new(name.cast_mut()), "name")?;
    // SAFETY: promised by the caller.
    let name = unsafe { CStr::from_ptr(name.as_ptr()) };
    name.to_str()
        .map_err(|_| fail(WAVEQUEUE_BAD_ARGUMENT, format_args!("the name {name:?} is not UTF-8")))
}

/// `count` items of `size` bytes, which a slice could be made of.
fn array(first: *mut c_void, count: usize, size: usize, what: &str) -> Result<NonNull<[u8]>> {
    let Some(len) = count.checked_mul(size).filter(|&len| isize::try_from(len).is_ok()) else {
        return Err(fail(
            WAVEQUEUE_BAD_SIZE,
            format_args!("`{what}` cannot have {count} × {size} bytes"),
        ));
    };
    let first =
        if len == 0 { NonNull::dangling() } else { not_null(NonNull::new(first.cast()), what)? };
    Ok(NonNull::slice_from_raw_parts(first, len))
}

/// # Safety
/// `first` is null, or points to `count` items of `size` bytes.
pub unsafe fn bytes<'a>(
    first: *const c_void,
    count: usize,
    size: usize,
    what: &str,
) -> Result<&'a [u8]> {
    // SAFETY: promised by the caller.
    array(first.cast_mut(), count, size, what).map(|bytes| unsafe { bytes.as_ref() })
}

/// # Safety
/// `first` is null, or points to room for `count` items of `size` bytes that nothing else uses.
pub unsafe fn bytes_mut<'a>(
    first: *mut c_void,
    count: usize,
    size: usize,
    what: &str,
) -> Result<&'a mut [u8]> {
    // SAFETY: promised by the caller.
    array(first, count, size, what).map(|mut bytes| unsafe { bytes.as_mut() })
}
