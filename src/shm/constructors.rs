//! The ways to make and to open a segment, which are the same for every kind.

/// Adds the constructors to the `impl` block of a kind of segment. The block supplies
/// `format(capacity, memory)`, which makes a new segment in the region that `memory` gives for a length
/// in bytes, and `check(region)`, which accepts an existing one.
///
/// Any parameters given here are added to each constructor, and passed first to those two functions.
macro_rules! constructors {
    ($($extra:ident: $type:ty),*) => {
        /// Makes a segment under `name`, which only this user can open. The name is that of a file in
        /// `/dev/shm`, with or without a leading slash, and lasts until it is
        /// [removed](crate::shm::remove).
        ///
        /// # Errors
        /// If the name is bad or taken, this kind of segment cannot have that `capacity`, or there is
        /// too little memory. All the pages are taken at once.
        pub fn create(name: &str, $($extra: $type,)* capacity: usize) -> Result<Self, Error> {
            Self::create_with_mode(name, $($extra,)* capacity, crate::shm::region::PRIVATE)
        }

        /// Like [`create`](Self::create), with the permission bits `mode`, whatever the umask.
        /// Producers and consumers alike need to read and to write.
        pub fn create_with_mode(
            name: &str,
            $($extra: $type,)*
            capacity: usize,
            mode: u32,
        ) -> Result<Self, Error> {
            Self::format($($extra,)* capacity, |len| Region::create(name, mode, len))
        }

        /// Opens the segment under `name`. If it is still being made, waits half a second at most.
        ///
        /// # Errors
        /// If there is no such name, or the segment is damaged, of another kind, or for items of
        /// another size or alignment.
        pub fn open(name: &str, $($extra: $type),*) -> Result<Self, Error> {
            Self::check($($extra,)* Region::open(name)?)
        }

        /// Opens the segment under `name`, or [creates](Self::create) it if there is none. Processes
        /// that race all get the same segment. One that exists keeps its own capacity.
        ///
        /// # Errors
        /// As for [`create`](Self::create) and [`open`](Self::open). It waits for a creator that is
        /// slow, and fails with [`Error::Unfinished`] if that one has died.
        pub fn open_or_create(name: &str, $($extra: $type,)* capacity: usize) -> Result<Self, Error> {
            let create = || Self::create(name, $($extra,)* capacity);
            crate::shm::region::open_or_create(name, || Self::open(name, $($extra),*), create)
        }

        /// Makes a segment with no name, which is freed when its last user is gone. Pass its
        /// descriptor to a child or over a Unix socket, for [`from_fd`](Self::from_fd).
        ///
        /// # Errors
        /// If this kind of segment cannot have that `capacity`, or it is larger than the machine's
        /// memory. The pages are taken at once and have no quota, so a segment that is larger than
        /// the free memory can bring on the kernel's out-of-memory killer.
        pub fn anonymous($($extra: $type,)* capacity: usize) -> Result<Self, Error> {
            Self::format($($extra,)* capacity, Region::anonymous)
        }

        /// Like [`open`](Self::open), for the segment at the start of a file that is open for
        /// reading and writing.
        pub fn from_fd(file: std::os::fd::OwnedFd, $($extra: $type),*) -> Result<Self, Error> {
            Self::check($($extra,)* Region::of_file(file)?)
        }
    };
}

pub(super) use constructors;
