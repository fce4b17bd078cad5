//! The queue for threads and processes.
//!
//! A push goes from `producer` to `handle`, which locks, moves and publishes with the steps in
//! `crate::ring`. If it cannot, it waits in `crate::wait`. `ARCHITECTURE.md` follows both paths.

// The handles, and the path of a call.
mod common;
mod consumer;
mod handle;
mod producer;
mod shared;
mod stats;

// Guards, and calls that are built on the others.
mod batch;
mod draft;
mod force;
mod iter;
mod lanes;
mod loan;
mod push_iter;
mod reservation;
mod slice;

pub use batch::Batch;
pub use consumer::Consumer;
pub use draft::Draft;
pub use iter::{IntoIter, Iter, TryIter};
pub use loan::BatchIter;
pub use producer::Producer;
pub use stats::Stats;
#[allow(unused_imports, reason = "some are only for segments and streams")]
pub(crate) use {
    iter::next_item,
    loan::{Finish, Loan, Progress},
    reservation::Reservation,
    shared::Access,
    slice::Pushed,
};

use crate::error::{CapacityError, or_panic};
use crate::peers::Sharing;
use crate::ring::{Ring, Slots, Storage};
use crate::wait::Order;
use shared::Shared;

pub(crate) type Ends<T> = (Producer<T>, Consumer<T>);

/// A queue of exactly `capacity` items, tuned for throughput.
///
/// An end goes to whichever caller is running, which keeps the queue fast with more threads than
/// cores. A thread that has been passed for half a millisecond is passed no more. The limit is 20 ms
/// if it waits for a guard, such as a [`Batch`]. A future can be passed without limit.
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
/// Each end is a ticket lock. A call that cannot go ahead spins for 10 µs at most and then takes the
/// next ticket, and tickets are served in order. Whoever has the end moves the items of the sleeping
/// calls behind it, so the line does not wait for its threads to be scheduled.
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
    with_orders(capacity, [Order::Barging; 2], None)
}

/// Like [`ticketed`], without the panic.
///
/// # Errors
/// As for [`try_bounded`].
pub fn try_ticketed<T: Send>(capacity: usize) -> Result<(Producer<T>, Consumer<T>), CapacityError> {
    with_orders(capacity, [Order::Ticketed; 2], None)
}

/// A queue with one order for its producers and one for its consumers. For `array`, see
/// [`Shared::allocate`].
pub(crate) fn with_orders<T: Send>(
    capacity: usize,
    orders: [Order; 2],
    array: Option<Storage>,
) -> Result<Ends<T>, CapacityError> {
    Shared::allocate(capacity, orders, Default::default(), array).map(handles)
}

/// One seat's handles of a queue between processes.
///
/// # Safety
/// `slots` is the ring's array, and `T` is plain data. `storage` keeps the slots and the ring's ends
/// alive.
#[allow(dead_code, reason = "only segments call it")]
pub(crate) unsafe fn attach<T>(
    ring: Ring,
    slots: Slots<T>,
    sharing: Sharing,
    access: Access,
    storage: Storage,
) -> Ends<T> {
    handles(Shared::attach(ring, slots, sharing, access, storage))
}

/// The first handles of a queue.
fn handles<T>(shared: Shared<T>) -> Ends<T> {
    let [producer, consumer] = handle::Handle::pair(shared);
    (Producer(producer), Consumer(consumer))
}

#[cfg(test)]
mod tests {
    use super::{Order, Shared, handles};
    use crate::Refusal;
    use crate::ring::End;

    #[test]
    fn cursors_wrap() {
        for start in [(1 << 32) - 1, (1 << 48) - 3, u64::MAX - 2] {
            for order in [Order::Barging, Order::Ticketed] {
                let ends = [End::starting_at(start), End::starting_at(start)];
                let (tx, rx) = handles(Shared::allocate(10, [order; 2], ends, None).unwrap());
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
