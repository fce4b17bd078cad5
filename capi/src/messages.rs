//! The calls that move messages.

use crate::arguments::{self, Timeout, bytes_mut, not_null, output, report, wait_for};
use crate::ends::{Consumer, Producer, transfer};
use crate::error::fail;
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

/// Writes a message of up to `most` bytes at `bytes`, which is aligned to 8, and returns its length. It may
/// return WAVEQUEUE_DISCARD instead. It must return normally, and must not wait at its own end of the queue.
pub type Writer =
    Option<unsafe extern "C" fn(context: *mut c_void, bytes: *mut c_void, most: usize) -> isize>;

/// What a writer returns to send nothing.
pub const WAVEQUEUE_DISCARD: isize = -1;

/// Sends one message of up to half the capacity, waiting for room.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_send(
    producer: Option<&Producer>,
    bytes: *const c_void,
    len: usize,
    timeout: Timeout,
    position: Option<&mut MaybeUninit<u64>>,
) -> Status {
    transfer(producer, || {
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

/// Waits for room for `most` bytes, has `writer` fill it in the segment itself, and sends the message. Other
/// producers wait meanwhile. The bytes start as zeroes, unless the segment has WAVEQUEUE_TRUST_PEERS. If the
/// writer discards the message, the status is WAVEQUEUE_REFUSED.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_write(
    producer: Option<&Producer>,
    writer: Writer,
    context: *mut c_void,
    most: usize,
    timeout: Timeout,
    position: Option<&mut MaybeUninit<u64>>,
) -> Status {
    transfer(producer, || {
        let (tx, writer) = (Producer::of_messages(producer)?, not_null(writer, "writer")?);
        let mut len = 0;
        let sent = tx.write_with(most, wait_for(timeout)?, |bytes| {
            // SAFETY: the bytes stay writable during the call. The rest is the header's contract.
            len = unsafe { writer(context, bytes.cast(), most) };
            len.cast_unsigned()
        })?;
        let sent = sent.ok_or_else(|| match len {
            WAVEQUEUE_DISCARD => fail(WAVEQUEUE_REFUSED, "the writer discarded its message"),
            _ => fail(
                WAVEQUEUE_BAD_SIZE,
                format_args!(
                    "the writer returned a length of {len}, and had room for {most} bytes"
                ),
            ),
        })?;
        report(position, sent);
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
    transfer(producer, || {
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
    transfer(consumer, || {
        let (len, rx) = (output(len, 0, "len")?, Consumer::of_messages(consumer)?);
        // SAFETY: the header's contract.
        let buffer = unsafe { bytes_mut(buffer, size, 1, "buffer") }?;
        rx.pop_with(wait_for(timeout)?, |message| {
            *len = message.len();
            let Some(buffer) = buffer.get_mut(..*len) else { return false };
            // SAFETY: the message can be read during this call, and is not in the caller's buffer.
            unsafe { buffer.as_mut_ptr().copy_from_nonoverlapping(message.cast(), buffer.len()) };
            true
        })?;
        if *len > size {
            let sizes = format_args!("the message has {len} bytes, and the buffer {size}");
            return Err(fail(WAVEQUEUE_BUFFER_TOO_SMALL, sizes));
        }
        Ok(())
    })
}
