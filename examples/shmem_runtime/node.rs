//! The transport within one machine: every PE maps all the heaps.
//!
//! One file has a part for each PE: a queue that is its inbox for barriers, then its words.

use crate::runtime::{Address, Command, Job, Transport};
use memmap2::MmapRaw;
use std::error::Error;
use std::fs::File;
use std::ptr::NonNull;
use std::slice;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use wavequeue::shm::{self, Segment};
use wavequeue::{Consumer, Producer};

pub struct Heaps {
    file: File,
    map: MmapRaw,
    pes: usize,
    words: usize,
    inbox_len: usize,
    part_len: usize,
}

impl Heaps {
    /// Makes the file, before any PE starts.
    pub fn create(pes: usize, words: usize) -> Result<File, Box<dyn Error + Send + Sync>> {
        let file = tempfile::tempfile_in("/dev/shm")?;
        let len = pes * Self::plan(pes, words)?.1;
        rustix::fs::fallocate(&file, rustix::fs::FallocateFlags::empty(), 0, len as u64)?;
        let heaps = Self::map(file, pes, words)?;
        for pe in 0..pes {
            // SAFETY: this part of the new file is for the inbox alone, and the segment is dropped
            // before the mapping.
            unsafe { Segment::<()>::init(heaps.inbox(pe), pes, &heaps.file) }?;
        }
        Ok(heaps.file)
    }

    pub fn map(file: File, pes: usize, words: usize) -> Result<Self, Box<dyn Error + Send + Sync>> {
        let (map, (inbox_len, part_len)) = (MmapRaw::map_raw(&file)?, Self::plan(pes, words)?);
        if map.len() != pes * part_len {
            return Err("the heaps were made for another job".into());
        }
        Ok(Self { file, map, pes, words, inbox_len, part_len })
    }

    pub fn join(&self, pe: usize) -> Result<Node<'_>, shm::Error> {
        // SAFETY: `create` made an inbox there, with this file, and the node borrows the mapping.
        let inbox = |pe| unsafe { Segment::attach(self.inbox(pe), &self.file) };
        let partners = if pe == 0 { 1..self.pes } else { 0..1 };
        Ok(Node {
            heaps: self,
            pe,
            inbox: inbox(pe)?.fail_when_deserted().consumer()?,
            partners: partners.map(|pe| inbox(pe)?.producer()).collect::<Result<_, _>>()?,
        })
    }

    /// The lengths of an inbox and of a whole part.
    fn plan(pes: usize, words: usize) -> Result<(usize, usize), shm::Error> {
        let inbox = Segment::<()>::layout(pes)?.pad_to_align();
        Ok((
            inbox.size(),
            (inbox.size() + words * size_of::<u64>()).next_multiple_of(inbox.align()),
        ))
    }

    fn part(&self, pe: usize) -> NonNull<u8> {
        assert!(pe < self.pes);
        NonNull::new(self.map.as_mut_ptr().wrapping_add(pe * self.part_len)).unwrap()
    }

    fn inbox(&self, pe: usize) -> NonNull<[u8]> {
        NonNull::slice_from_raw_parts(self.part(pe), self.inbox_len)
    }

    fn word(&self, Address { pe, word }: Address) -> &AtomicU64 {
        let first = self.part(pe).as_ptr().wrapping_add(self.inbox_len);
        // SAFETY: the PE's words lie there, aligned, and everyone accesses them atomically.
        unsafe { &slice::from_raw_parts(first.cast(), self.words)[word] }
    }
}

pub struct Node<'a> {
    heaps: &'a Heaps,
    pe: usize,
    inbox: Consumer<()>,
    /// PE 0 has the inboxes of all the others, and they have its.
    partners: Vec<Producer<()>>,
}

impl Node<'_> {
    /// All report to PE 0, which then lets them go. The queues order the heaps' words too.
    fn barrier(&self) {
        let tell = || self.partners.iter().all(|partner| partner.push(()).is_ok());
        let hear = || self.partners.iter().all(|_| self.inbox.pop().is_ok());
        let steps: [&dyn Fn() -> bool; 2] =
            if self.pe == 0 { [&hear, &tell] } else { [&tell, &hear] };
        assert!(steps.iter().all(|step| step()), "another PE is gone");
    }
}

impl Transport for Node<'_> {
    fn job(&self) -> Job {
        Job { pe: self.pe, pes: self.heaps.pes, words: self.heaps.words }
    }

    fn carry_out(&mut self, commands: &[Command<'_>]) {
        let word = |address| self.heaps.word(address);
        for &command in commands {
            match command {
                Command::Put { to, value } => word(to).store(value, Relaxed),
                Command::Get { from, reply } => reply.store(word(from).load(Relaxed), Relaxed),
                Command::FetchAdd { to, value, reply } => {
                    reply.store(word(to).fetch_add(value, Relaxed), Relaxed);
                }
                Command::Barrier => self.barrier(),
            }
        }
    }
}
