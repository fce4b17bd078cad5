//! What a kernel in software sees: its wave, its workgroup and its arguments.

use super::args::Arg;
use super::host_buffer::{Cells, View};
use super::state::Workgroup;
use crate::Mask;
use bytemuck::Pod;
use std::cell::Cell;
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::{fmt, mem, slice};

/// One wave of a launch in software. The kernel runs once for it, and drives all its lanes.
///
/// The waves of a workgroup take turns on one thread, and change over only at an `await`. So a
/// wave that waits for another of its workgroup must use [`barrier`](Self::barrier), or await a call
/// such as [`pop_async`](crate::Consumer::pop_async): a blocking call holds up the whole workgroup.
pub struct Wave {
    pub(super) group: Rc<Workgroup>,
    pub(super) index: usize,
    pub(super) mask: Mask,
    pub(super) at_barrier: Cell<bool>,
}

impl Wave {
    /// The wave's lanes. Only the last wave of a workgroup can have fewer than the grid's width.
    pub fn mask(&self) -> Mask {
        self.mask
    }

    /// The wave's place in its workgroup, from 0.
    #[must_use]
    pub fn index(&self) -> usize {
        self.index
    }

    /// The grid of this launch.
    pub fn grid(&self) -> &super::Grid {
        &self.group.launch.grid
    }

    /// The workgroup's coordinates in the grid.
    #[must_use]
    pub fn workgroup_id(&self) -> [u32; 3] {
        self.group.id.get()
    }

    /// The place of `lane`'s thread in its workgroup, counted along x first.
    ///
    /// # Panics
    /// If the wave has no such lane. So do `local_id` and `global_id`.
    #[inline]
    #[must_use]
    pub fn thread(&self, lane: usize) -> usize {
        assert!(self.mask.contains(lane), "lane {lane} is not in this wave");
        self.index * self.grid().width().get() + lane
    }

    /// The coordinates of `lane`'s thread in its workgroup.
    #[inline]
    #[must_use]
    pub fn local_id(&self, lane: usize) -> [u32; 3] {
        super::grid::coordinates(self.thread(lane) as u64, self.grid().threads())
    }

    /// The coordinates of `lane`'s thread in the grid, with the global offset.
    #[inline]
    #[must_use]
    pub fn global_id(&self, lane: usize) -> [u32; 3] {
        let (grid, group, local) = (self.grid(), self.workgroup_id(), self.local_id(lane));
        [0, 1, 2].map(|i| grid.offset()[i] + group[i] * grid.threads()[i] + local[i])
    }

    /// The parameter at `index`, as a GPU would receive it: a value, or the `u32` offset of a local
    /// argument. After the last argument comes the global offset, a `[u32; 3]`.
    ///
    /// # Panics
    /// If there is no such parameter, or it has another size.
    #[must_use]
    pub fn arg<T: Pod>(&self, index: usize) -> T {
        let bytes = self.group.launch.params.iter().nth(index);
        let bytes = bytes.unwrap_or_else(|| panic!("argument {index} was never set"));
        bytemuck::try_pod_read_unaligned(bytes).unwrap_or_else(|_| {
            panic!("argument {index} has {} bytes, not {}", bytes.len(), size_of::<T>())
        })
    }

    /// The local argument at `index`, which the workgroup shares. It starts as zeroes.
    ///
    /// # Panics
    /// Unless the argument is a local one that holds a whole number of `T`.
    #[must_use]
    pub fn local<T: Pod>(&self, index: usize) -> &[Cell<T>] {
        let place = self.group.launch.args.locals().find(|(at, _)| *at == index);
        let (_, place) = place.unwrap_or_else(|| panic!("argument {index} is not local memory"));
        let bytes = &self.group.local()[place];
        let first = bytes.as_ptr().cast::<Cell<T>>();
        assert!(
            first.is_aligned() && bytes.len().is_multiple_of(size_of::<T>()),
            "argument {index} does not hold a whole number of aligned values"
        );
        // SAFETY: size and alignment were just checked. Any bytes are a `T` and a `T` has no
        // padding, so cells of several types may cover the same bytes on this one thread.
        unsafe { slice::from_raw_parts(first, bytes.len() / size_of::<T>()) }
    }

    /// The buffer at `index`.
    ///
    /// # Panics
    /// Unless the argument is a [`Buffer<T>`](super::Buffer).
    #[must_use]
    pub fn buffer<T: 'static>(&self, index: usize) -> View<'_, T> {
        if let Some(Arg::Buffer { buffer, access }) = self.group.launch.args.get(index)
            && let Some(Cells(cells)) = buffer.owner()
        {
            return View { cells, index, access: *access };
        }
        panic!("argument {index} is not a buffer of {}", std::any::type_name::<T>())
    }

    /// Waits until each wave of the workgroup is at a barrier, or has ended.
    pub async fn barrier(&self) {
        self.at_barrier.set(true);
        poll_fn(|_| if self.at_barrier.get() { Poll::Pending } else { Poll::Ready(()) }).await;
    }

    /// Lets the other waves of the workgroup run.
    pub async fn yield_now(&self) {
        let mut first = true;
        poll_fn(|context| {
            if !mem::take(&mut first) {
                return Poll::Ready(());
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}

impl fmt::Debug for Wave {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wave")
            .field("workgroup_id", &self.workgroup_id())
            .field("index", &self.index)
            .finish_non_exhaustive()
    }
}
