//! The calls that move items.

use crate::arguments::{Timeout, bytes, bytes_mut, output, report, wait_for};
use crate::ends::{Consumer, Producer, transfer};
use crate::status::Status;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use wavequeue::Mask;

/// Pushes one item, waiting for room. `position` gets its place in the queue, for wavequeue_wait_handled.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_push(
    producer: Option<&Producer>,
    item: *const c_void,
    timeout: Timeout,
    position: Option<&mut MaybeUninit<u64>>,
) -> Status {
    transfer(producer, || {
        let tx = Producer::of_items(producer)?;
        // SAFETY: the header's contract.
        let item = unsafe { bytes(item, 1, tx.item_size(), "item") }?;
        report(position, tx.push_slice(item, wait_for(timeout)?).map_err(|error| error.refusal())?);
        Ok(())
    })
}

/// Pushes `count` items in order. If they do not fit at once, other producers' items may come between
/// them. `pushed` gets the number that went in, also if the call fails. `position` is the last item's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_push_many(
    producer: Option<&Producer>,
    items: *const c_void,
    count: usize,
    timeout: Timeout,
    pushed: Option<&mut MaybeUninit<usize>>,
    position: Option<&mut MaybeUninit<u64>>,
) -> Status {
    transfer(producer, || {
        let (pushed, tx) = (output(pushed, 0, "pushed")?, Producer::of_items(producer)?);
        // SAFETY: the header's contract.
        let items = unsafe { bytes(items, count, tx.item_size(), "items") }?;
        let result = tx.push_slice(items, wait_for(timeout)?);
        *pushed = result.map_or_else(|error| error.pushed(), |_| count);
        report(position, result.map_err(|error| error.refusal())?);
        Ok(())
    })
}

/// Pushes `values[lane]` for each active lane, with one reservation: contiguous, in lane order, all or
/// nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_push_wave(
    producer: Option<&Producer>,
    mask: u64,
    values: *const c_void,
    lanes: usize,
    timeout: Timeout,
    position: Option<&mut MaybeUninit<u64>>,
) -> Status {
    transfer(producer, || {
        let tx = Producer::of_items(producer)?;
        // SAFETY: the header's contract.
        let values = unsafe { bytes(values, lanes, tx.item_size(), "values") }?;
        report(position, tx.push_wave(Mask::from_bits(mask), values, wait_for(timeout)?)?);
        Ok(())
    })
}

/// Pops one item, waiting for it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_pop(
    consumer: Option<&Consumer>,
    item: *mut c_void,
    timeout: Timeout,
) -> Status {
    transfer(consumer, || {
        let rx = Consumer::of_items(consumer)?;
        // SAFETY: the header's contract.
        let item = unsafe { bytes_mut(item, 1, rx.item_size(), "item") }?;
        rx.pop_slice(item, wait_for(timeout)?)?;
        Ok(())
    })
}

/// Pops up to `most` items, waiting for at least one. `popped` gets their number.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_pop_many(
    consumer: Option<&Consumer>,
    items: *mut c_void,
    most: usize,
    timeout: Timeout,
    popped: Option<&mut MaybeUninit<usize>>,
) -> Status {
    transfer(consumer, || {
        let (popped, rx) = (output(popped, 0, "popped")?, Consumer::of_items(consumer)?);
        // SAFETY: the header's contract.
        let items = unsafe { bytes_mut(items, most, rx.item_size(), "items") }?;
        *popped = rx.pop_slice(items, wait_for(timeout)?)?;
        Ok(())
    })
}

/// Pops one item into `values[lane]` for each active lane, waiting until all can be served. `served` gets
/// `mask`, except that a closed queue's last items go to the lowest lanes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn wavequeue_pop_wave(
    consumer: Option<&Consumer>,
    mask: u64,
    values: *mut c_void,
    lanes: usize,
    timeout: Timeout,
    served: Option<&mut MaybeUninit<u64>>,
) -> Status {
    transfer(consumer, || {
        let (served, rx) = (output(served, 0, "served")?, Consumer::of_items(consumer)?);
        // SAFETY: the header's contract.
        let values = unsafe { bytes_mut(values, lanes, rx.item_size(), "values") }?;
        *served = rx.pop_wave(Mask::from_bits(mask), values, wait_for(timeout)?)?.bits();
        Ok(())
    })
}
