//! The queue for threads and processes.
//!
//! A push goes from `producer` to `handle`, which locks, moves and publishes with the steps in
//! `ring`. If it must wait, it goes on to `core`, and from there to `threads` or `processes`.

mod awaited;
mod batch;
mod consumer;
mod core;
mod draft;
mod end;
mod force;
mod handle;
mod iter;
mod lanes;
#[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
mod lookouts;
mod observer;
mod pace;
#[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
mod peers;
mod position;
#[cfg_attr(not(feature = "shm"), allow(dead_code, reason = "for segments"))]
mod processes;
mod producer;
mod reservation;
mod ring;
mod shared;
mod slots;
mod threads;
mod turnstile;

pub use batch::Batch;
pub use consumer::Consumer;
pub use draft::Draft;
pub use iter::{IntoIter, Iter, TryIter};
pub use position::Position;
pub use producer::Producer;
pub(crate) use slots::Slots;
#[cfg(not(wavequeue_shuttle))]
pub(crate) use {batch::Finish, pace::prefetch_line};
#[cfg(any(feature = "shm", all(loom, feature = "loom")))]
pub(crate) use {
    end::{End, Side},
    peers::{Peers, Sleepers},
    ring::Ring,
    turnstile::Turnstiles,
};
pub(crate) use {shared::Shared, threads::Order};

use crate::CapacityError;

/// A queue of exactly `capacity` items, tuned for throughput.
///
/// An end goes to whichever caller is running, which keeps the queue fast with more threads than
/// cores. Nobody starves: a call that has waited for half a millisecond is passed no more.
///
/// # Panics
/// If [`try_bounded`] would fail.
///
/// ```
/// use wavequeue::Mask;
///
/// let (tx, rx) = wavequeue::bounded(8);
/// tx.push_wave(Mask::from_bits(0b1010), &['a', 'b', 'c', 'd'])?;
/// drop(tx);
/// assert_eq!(rx.iter().collect::<String>(), "bd");
/// # Ok::<(), wavequeue::Refusal>(())
/// ```
///
/// Items must be `Send`:
///
/// ```compile_fail,E0277
/// wavequeue::bounded::<std::rc::Rc<u8>>(8);
/// ```
#[must_use]
#[track_caller]
pub fn bounded<T: Send>(capacity: usize) -> (Producer<T>, Consumer<T>) {
    or_panic(try_bounded(capacity))
}

/// Like [`bounded`], but first come, first served at each end.
///
/// Each end is a ticket lock. A call that cannot go ahead backs off and then takes the next
/// ticket, and tickets are served in order. The backoff is 10 µs at most, or one short sleep at a line
/// that has become a convoy. Whoever has the end moves the items of
/// the sleeping calls behind it, so the line does not wait for its threads to be scheduled.
///
/// # Panics
/// If [`try_ticketed`] would fail.
#[must_use]
#[track_caller]
pub fn ticketed<T: Send>(capacity: usize) -> (Producer<T>, Consumer<T>) {
    or_panic(try_ticketed(capacity))
}

/// Like [`bounded`], without the panic.
///
/// # Errors
/// If `capacity` is zero or too large, or there is no memory for it.
pub fn try_bounded<T: Send>(capacity: usize) -> Result<(Producer<T>, Consumer<T>), CapacityError> {
    with_orders(capacity, [Order::Barging; 2])
}

/// Like [`ticketed`], without the panic.
///
/// # Errors
/// As for [`try_bounded`].
pub fn try_ticketed<T: Send>(capacity: usize) -> Result<(Producer<T>, Consumer<T>), CapacityError> {
    with_orders(capacity, [Order::Ticketed; 2])
}

/// A queue with one order for its producers and one for its consumers.
pub(crate) fn with_orders<T: Send>(
    capacity: usize,
    orders: [Order; 2],
) -> Result<(Producer<T>, Consumer<T>), CapacityError> {
    Shared::allocate(capacity, orders, Default::default()).map(handles)
}

/// The first handles of a queue.
pub(crate) fn handles<T>(shared: Shared<T>) -> (Producer<T>, Consumer<T>) {
    let [producer, consumer] = handle::Handle::pair(shared);
    (Producer(producer), Consumer(consumer))
}

#[track_caller]
fn or_panic<Q>(made: Result<Q, CapacityError>) -> Q {
    match made {
        Ok(queue) => queue,
        Err(error) => panic!("cannot make the queue: {error}"),
    }
}

/// A queue's depth, and how often its ends had to wait. Only calls that wait pay for the counting.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The number of items in the queue.
    pub len: usize,
    /// Finished pushes that waited, for room or for another producer.
    pub producer_waits: u64,
    /// Finished pops that waited, for items or for another consumer.
    pub consumer_waits: u64,
}

#[cfg(test)]
mod tests {
    use super::{Order, Shared, end::End, handles};
    use crate::Refusal;

    #[test]
    fn cursors_wrap() {
        for start in [(1 << 32) - 1, (1 << 48) - 3, u64::MAX - 2] {
            for order in [Order::Barging, Order::Ticketed] {
                let ends = [End::starting_at(start), End::starting_at(start)];
                let (tx, rx) = handles(Shared::allocate(10, [order; 2], ends).unwrap());
                for lap in 0..3 {
                    let items = lap * 10..lap * 10 + 10;
                    let positions: Vec<_> =
                        items.clone().map(|item| tx.try_push(item).unwrap()).collect();
                    assert_eq!(tx.try_push(99).unwrap_err().refusal(), Refusal::Full);
                    for (item, position) in items.zip(positions) {
                        assert_eq!(position.get(), start.wrapping_add(item + 1));
                        assert!(!tx.is_handled(position));
                        assert_eq!(rx.try_pop(), Ok(item));
                        assert!(tx.is_handled(position));
                    }
                    assert_eq!(rx.try_pop(), Err(Refusal::Empty));
                }
            }
        }
    }
}
