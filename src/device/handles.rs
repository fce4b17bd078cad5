//! The fields of each handle, in the header's order. The header says what each one means.

use bytemuck::{Pod, Zeroable};

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $words:literal words, $fields:tt) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(C)]
        pub struct $name $fields

        const _: () = assert!(size_of::<$name>() == size_of::<[u64; $words]>());
        // SAFETY: the fields are integers that fill whole words, so there is no padding.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}

        impl $name {
            /// The handle as an array, for a launcher that takes only types it knows.
            #[must_use]
            pub fn as_words(&self) -> &[u64; $words] {
                bytemuck::cast_ref(self)
            }
        }
    };
}

handle!(
    /// The argument for a parameter of type `wavequeue::Queue<T>`.
    Queue, 7 words, {
        pub(crate) tail: u64,
        pub(crate) head: u64,
        pub(crate) end: u64,
        pub(crate) request: u64,
        pub(crate) stamps: u64,
        pub(crate) slots: u64,
        pub(crate) laps: [u32; 2],
    }
);

handle!(
    /// The argument for a parameter of type `wavequeue::TryQueue<T>`.
    TryQueue, 9 words, {
        pub(crate) ring: Queue,
        pub(crate) room: u64,
        pub(crate) stock: u64,
    }
);

handle!(
    /// The argument for a parameter of type `wavequeue::StreamProducer<T>`, or
    /// `StreamProducer<T, Relaxed>` if the stream is relaxed. With the wrong one, a kernel's pushes
    /// are refused with `Status::wrong_item`.
    StreamProducer, 9 words, {
        pub(crate) tail: u64,
        pub(crate) credit: u64,
        pub(crate) last: u64,
        pub(crate) cursor: u64,
        pub(crate) aborted: u64,
        pub(crate) end: u64,
        pub(crate) stamps: u64,
        pub(crate) slots: u64,
        pub(crate) laps: [u32; 2],
    }
);

handle!(
    /// The argument for a parameter of type `wavequeue::StreamConsumer<T>`.
    StreamConsumer, 7 words, {
        pub(crate) head: u64,
        pub(crate) arrived: u64,
        pub(crate) mirror: u64,
        pub(crate) end: u64,
        pub(crate) words: u64,
        pub(crate) receipts: u64,
        pub(crate) laps: [u32; 2],
    }
);

handle!(
    /// The argument for a parameter of type `wavequeue::Pool<T>`.
    Pool, 6 words, {
        pub(crate) state: u64,
        pub(crate) ring: u64,
        pub(crate) holders: u64,
        pub(crate) cells: u64,
        pub(crate) capacity: u32,
        pub(crate) width: u32,
        pub(crate) laps: [u32; 2],
    }
);

handle!(
    /// The argument for a parameter of type `wavequeue::Heap`.
    Heap, 3 words, {
        /// The device address of one `u64` for every 32 pages. They are zeroes in an empty heap.
        pub map: u64,
        /// The device address of the first page.
        pub data: u64,
        /// The number of 64-byte pages: at least 1, and below 2^31.
        pub pages: u64,
    }
);
