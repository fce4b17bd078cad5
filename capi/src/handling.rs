//! A consumer handles items or messages, and a producer waits until it has.

use crate::arguments::{Timeout, not_null, output, wait_for};
use crate::ends::{Consumer, End, Producer, either, transfer};
use crate::error::{Result, fail, guard};
use crate::status::Status::{self, *};
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use wavequeue::Position;

/// Is shown one item or message, which it may read until it returns. An item has its own alignment, and a
/// message is aligned to 8 bytes. It must return normally, and must not wait at its own end of the queue.
pub type Handler =
    Option<unsafe extern "C" fn(context: *mut c_void, bytes: *const c_void, len: usize)>;

/// Like a wavequeue_handler, but it returns whether it has handled the item or message.
pub type FallibleHandler =
    Option<unsafe extern "C" fn(context: *mut c_void, bytes: *const c_void, len: usize) -> bool>;

/// Calls `handler` for up to `most` items or messages, in order and under one reservation, waiting for at
/// least one. `handled` gets their number. They count as handled only when this call returns, so if the
/// process dies before that, the next consumer gets them all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_handle(
    consumer: Option<&Consumer>,
    handler: Handler,
    context: *mut c_void,
    most: usize,
    timeout: Timeout,
    handled: Option<&mut MaybeUninit<usize>>,
) -> Status {
    transfer(consumer, || {
        let (handled, handler) = (output(handled, 0, "handled")?, not_null(handler, "handler")?);
        handle_while(consumer, most, timeout, handled, |bytes, len| {
            // SAFETY: the bytes stay readable during the call. The rest is the header's contract.
            unsafe { handler(context, bytes.cast(), len) };
            true
        })
    })
}

/// Like wavequeue_handle, for a handler that can fail. When it returns false the call ends with
/// WAVEQUEUE_REFUSED, and that item or message stays in the queue with all that follow it. Those before it
/// count as handled, and `handled` gets their number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_handle_while(
    consumer: Option<&Consumer>,
    handler: FallibleHandler,
    context: *mut c_void,
    most: usize,
    timeout: Timeout,
    handled: Option<&mut MaybeUninit<usize>>,
) -> Status {
    transfer(consumer, || {
        let (handled, handler) = (output(handled, 0, "handled")?, not_null(handler, "handler")?);
        // SAFETY: the bytes stay readable during the call. The rest is the header's contract.
        let handler = |bytes: *const u8, len| unsafe { handler(context, bytes.cast(), len) };
        handle_while(consumer, most, timeout, handled, handler)
    })
}

fn handle_while(
    consumer: Option<&Consumer>,
    most: usize,
    timeout: Timeout,
    handled: &mut usize,
    handler: impl Fn(*const u8, usize) -> bool,
) -> Result {
    let most = NonZeroUsize::new(most).ok_or_else(|| fail(WAVEQUEUE_BAD_SIZE, "`most` is zero"))?;
    let (mut count, mut is_willing) = (0, true);
    let mut show = |bytes, len| {
        is_willing = handler(bytes, len);
        count += usize::from(is_willing);
        is_willing
    };
    match (&not_null(consumer, "consumer")?.end, wait_for(timeout)?) {
        (End::Items(rx), timeout) => rx.handle(most, timeout, |item| show(item, rx.item_size()))?,
        (End::Messages(rx), timeout) => {
            let mut batch = match timeout {
                None => rx.try_read_batch(most.get()),
                Some(timeout) => rx.read_batch_timeout(most.get(), timeout),
            }?;
            let len = batch.iter().take_while(|bytes| show(bytes.as_ptr(), bytes.len())).count();
            batch.truncate(len);
        }
    }
    *handled = count;
    if is_willing {
        return Ok(());
    }
    Err(fail(WAVEQUEUE_REFUSED, format_args!("the handler refused, after it had handled {count}")))
}

/// Waits until what was pushed or sent at `position` has been popped, received or handled. All that its
/// consumer did until then is visible to the caller. With WAVEQUEUE_NO_WAIT, "not yet" is
/// WAVEQUEUE_TIMED_OUT.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_wait_handled(
    producer: Option<&Producer>,
    position: u64,
    timeout: Timeout,
) -> Status {
    guard(|| {
        let (position, timeout) = (Position::new(position), wait_for(timeout)?.unwrap_or_default());
        Ok(either!(not_null(producer, "producer")?, |tx| tx
            .wait_handled_timeout(position, timeout))?)
    })
}

/// The same, for all that any producer has pushed or sent so far.
#[unsafe(no_mangle)]
pub extern "C" fn wavequeue_quiet(producer: Option<&Producer>, timeout: Timeout) -> Status {
    guard(|| {
        let timeout = wait_for(timeout)?.unwrap_or_default();
        Ok(either!(not_null(producer, "producer")?, |tx| tx.quiet_timeout(timeout))?)
    })
}
