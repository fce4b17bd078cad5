//! The transport within one machine: every PE maps the memory of all.
//!
//! One file has a page with a queue for each PE, one more such page, and then each PE's words.
//!
//! - A PE holds its queue's only consumer while it lives, and closes the queue if it ends well. So the
//!   others can tell its death.
//! - The last queue holds one item, and whoever is reading that may do fetch-adds. One lock for a batch
//!   costs far less than a locked instruction for each, and the crate frees it if its holder dies.

use crate::copy;
use crate::runtime::{
    Address, Batch, Command, Error, Failure, Job, Layout, Signal, Transport, Word,
};
use memmap2::MmapRaw;
use std::fs::File;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::fence;
use wavequeue::shm::{self, Segment};
use wavequeue::{Consumer, Producer};

const PAGE: usize = 4096;
/// Asking whether a PE lives is a system call, so only one poll in this many does.
const POLLS_PER_CHECK: u32 = 256;

pub struct Heaps {
    pub file: File,
    map: MmapRaw,
    pes: usize,
    layout: Layout,
}

impl Heaps {
    /// Makes the file, before any PE starts.
    pub fn create(pes: usize, layout: Layout) -> Result<Self, Error> {
        let file = tempfile::tempfile_in("/dev/shm")?;
        let len = offset(pes, pes, layout) as u64;
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, len)?;
        let heaps = Self::map(file, pes, layout)?;
        for page in 0..=pes {
            // SAFETY: this page of the new file is for the queue alone, and the segment is dropped
            // before the mapping.
            let queue = unsafe { Segment::init(heaps.page(page), 1, &heaps.file) }?;
            if page == pes {
                queue.producer()?.push(())?;
            }
        }
        Ok(heaps)
    }

    pub fn map(file: File, pes: usize, layout: Layout) -> Result<Self, Error> {
        let map = MmapRaw::map_raw(&file)?;
        if map.len() != offset(pes, pes, layout) {
            return Err("the heaps were made for another job".into());
        }
        Ok(Self { file, map, pes, layout })
    }

    pub fn join(&self, pe: usize) -> Result<Node<'_>, shm::Error> {
        // SAFETY: `create` made a queue there, with this file, and the node borrows the mapping.
        let queue = |page| unsafe { Segment::attach(self.page(page), &self.file) };
        Ok(Node {
            job: Job { pe, pes: self.pes, layout: self.layout },
            memories: (0..self.pes).map(|pe| self.words(pe)).collect(),
            own: queue(pe)?.consumer()?,
            all: (0..self.pes).map(|pe| queue(pe)?.producer()).collect::<Result<_, _>>()?,
            adding: queue(self.pes)?.consumer()?,
            polls: 0,
            completed: 0,
        })
    }

    fn page(&self, page: usize) -> NonNull<[u8]> {
        assert!(page <= self.pes);
        let first = self.map.as_mut_ptr().wrapping_add(page * PAGE);
        NonNull::slice_from_raw_parts(NonNull::new(first).expect("a mapping"), PAGE)
    }

    fn words(&self, pe: usize) -> &[Word] {
        let first = self.map.as_mut_ptr().wrapping_add(offset(pe, self.pes, self.layout));
        // SAFETY: the PE's words lie there, aligned, and everyone accesses them atomically.
        unsafe { slice::from_raw_parts(first.cast(), self.layout.words()) }
    }
}

/// Where a PE's words start in the file.
fn offset(pe: usize, pes: usize, layout: Layout) -> usize {
    (pes + 1) * PAGE + pe * (layout.words() * size_of::<Word>()).next_multiple_of(PAGE)
}

pub struct Node<'a> {
    job: Job,
    memories: Vec<&'a [Word]>,
    own: Consumer<()>,
    all: Vec<Producer<()>>,
    adding: Consumer<()>,
    polls: u32,
    /// The batches since the last poll. Each is complete once it has been started.
    completed: usize,
}

impl Node<'_> {
    /// Tells the others that this PE has not died, when it is gone.
    pub fn finish(self) {
        self.own.close();
    }

    fn far(&self, Address { pe, word }: Address) -> &[Word] {
        &self.memories[pe][word..]
    }
}

impl<'a> Transport<'a> for Node<'a> {
    fn job(&self) -> Job {
        self.job
    }

    fn memory(&self) -> &'a [Word] {
        self.memories[self.job.pe]
    }

    fn start(&mut self, batch: Batch<'_>) {
        let (own, mut adding) = (self.memory(), None);
        for command in batch.iter() {
            match command {
                Command::PutWord { to, value } => self.far(to)[0].store(value, Relaxed),
                Command::Put { to, from, len } => copy::block(self.far(to), &own[from..][..len]),
                Command::Get { from, to, len } => copy::block(&own[to..], &self.far(from)[..len]),
                Command::FetchAdd { to, value, reply } => {
                    adding.get_or_insert_with(|| self.adding.read(1).expect("the item stays"));
                    let word = &self.far(to)[0];
                    let old = word.load(Relaxed);
                    word.store(old.wrapping_add(value), Relaxed);
                    own[reply].store(old, Relaxed);
                }
                Command::Signal { to, value, op } => {
                    copy::finish();
                    // Release: both pair with the load in `signal_wait_until`.
                    match op {
                        Signal::Set => self.far(to)[0].store(value, Release),
                        Signal::Add => _ = self.far(to)[0].fetch_add(value, Release),
                    }
                }
                Command::Fence => {
                    copy::finish();
                    // Release: pairs with that load too, if it finds a later put.
                    fence(Release);
                }
            }
        }
        if let Some(mut item) = adding {
            item.truncate(0);
        }
        copy::finish();
        self.completed += 1;
    }

    fn poll(&mut self) -> Result<usize, Failure> {
        self.polls = (self.polls + 1) % POLLS_PER_CHECK;
        if self.polls == 0 {
            let has_died = |queue: &Producer<()>| queue.is_deserted() && !queue.is_closed();
            if let Some(pe) = self.all.iter().position(has_died) {
                return Err(Failure::Died(pe));
            }
        }
        Ok(std::mem::take(&mut self.completed))
    }
}
