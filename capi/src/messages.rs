//! The calls that move messages.

use crate::arguments::{self, Timeout, bytes_mut, output, report, wait_for};
use crate::ends::{Consumer, Producer};
use crate::error::{fail, guard};
use crate::status::Status::{self, *};
use std::ffi::c_void;
use std::mem::MaybeUninit;
use wavequeue::Mask;

/// One lane's message.
#[repr(C)]
pub struct Message {
    bytes: *const c_void,
    len: usize,
}

/// Sends one message of up to half the capacity, waiting for room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_send(
    producer: Option<&Producer>,
    bytes: *const c_void,
    len: usize,
    timeout: Timeout,
    position: Option<&mut MaybeUninit<u64>>,
) -> Status {
    guard(|| {
        let tx = Producer::of_messages(producer)?;
        // SAFETY: the header's contract.
        let bytes = unsafe { arguments::bytes(bytes, len, 1, "bytes") }?;
        let sent = match wait_for(timeout)? {
            None => tx.try_push(bytes),
            Some(timeout) => tx.push_timeout(bytes, timeout),
        };
        report(position, sent?);
        Ok(())
    })
}

/// Sends `messages[lane]` for each active lane, with one reservation: in lane order, with no other message
/// between them, all or nothing. The entries of other lanes are not read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_send_wave(
    producer: Option<&Producer>,
    mask: u64,
    messages: *const Message,
    lanes: usize,
    timeout: Timeout,
    position: Option<&mut MaybeUninit<u64>>,
) -> Status {
    guard(|| {
        let (tx, mask) = (Producer::of_messages(producer)?, Mask::from_bits(mask));
        // SAFETY: the header's contract.
        unsafe { arguments::bytes(messages.cast(), lanes, size_of::<Message>(), "messages") }?;
        let mut wave: [&[u8]; Mask::LANES] = [&[]; _];
        for lane in (mask & Mask::first(lanes)).lanes() {
            // SAFETY: the array is not null and reaches this lane. The rest is the header's contract.
            wave[lane] = unsafe {
                let Message { bytes, len } = messages.add(lane).read();
                arguments::bytes(bytes, len, 1, "bytes")
            }?;
        }
        let wave = &wave[..lanes.min(Mask::LANES)];
        let sent = match wait_for(timeout)? {
            None => tx.try_push_wave(mask, wave),
            Some(timeout) => tx.push_wave_timeout(mask, wave, timeout),
        };
        report(position, sent?);
        Ok(())
    })
}

/// Copies the next message into `buffer`, which has `size` bytes, waiting for it. `len` gets its length.
/// With WAVEQUEUE_BUFFER_TOO_SMALL, `len` is set and the message stays in the queue.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_receive(
    consumer: Option<&Consumer>,
    buffer: *mut c_void,
    size: usize,
    timeout: Timeout,
    len: Option<&mut MaybeUninit<usize>>,
) -> Status {
    guard(|| {
        let (len, rx) = (output(len, 0, "len")?, Consumer::of_messages(consumer)?);
        // SAFETY: the header's contract.
        let buffer = unsafe { bytes_mut(buffer, size, 1, "buffer") }?;
        let message = match wait_for(timeout)? {
            None => rx.try_read(),
            Some(timeout) => rx.read_timeout(timeout),
        }?;
        *len = message.len();
        if *len > size {
            message.keep();
            let sizes = format_args!("the message has {len} bytes, and the buffer {size}");
            return Err(fail(WAVEQUEUE_BUFFER_TOO_SMALL, sizes));
        }
        buffer[..*len].copy_from_slice(&message);
        Ok(())
    })
}
