//! A command: as a wave packs it into 16 bytes, and as a transport gets it.
//!
//! Invariant: no command of a [`Batch`] reaches outside a symmetric heap, whoever packed it.

use super::job::{Address, Job, Refused};
use bytemuck::{Pod, Zeroable};

/// A plain index here is a word of this PE's own memory. Commands take effect in any order, except
/// as `Signal` and `Fence` say.
#[derive(Clone, Copy)]
pub enum Command {
    PutWord {
        to: Address,
        value: u64,
    },
    Put {
        to: Address,
        from: usize,
        len: usize,
    },
    Get {
        from: Address,
        to: usize,
        len: usize,
    },
    /// It is atomic among fetch-adds.
    FetchAdd {
        to: Address,
        value: u64,
        reply: usize,
    },
    /// It is atomic among signals with the same `op`, and comes after all the earlier commands for its PE.
    Signal {
        to: Address,
        value: u64,
        op: Signal,
    },
    /// Earlier commands take effect before later ones.
    Fence,
}

#[derive(Clone, Copy)]
pub enum Signal {
    Set,
    Add,
}

/// As in `shmem.hpp`. From its lowest bit up, `head` holds an [`Op`], a reply cell, a PE and a word.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Packed {
    head: u64,
    value: u64,
}

const CELL_SHIFT: u32 = 4;
const PE_SHIFT: u32 = 23;
const WORD_SHIFT: u32 = 34;

pub const MOST_CELLS: usize = 1 << (PE_SHIFT - CELL_SHIFT);
pub const MOST_PES: usize = 1 << (WORD_SHIFT - PE_SHIFT);
pub const MOST_WORDS: usize = 1 << (u64::BITS - WORD_SHIFT);

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Op(u64);

impl Op {
    pub const PUT_WORD: Self = Self(0);
    /// For this and `GET`, the value is a [`Packed::block`].
    pub const PUT: Self = Self(1);
    pub const GET: Self = Self(2);
    pub const FETCH_ADD: Self = Self(3);
    pub const SIGNAL_SET: Self = Self(4);
    pub const SIGNAL_ADD: Self = Self(5);
    pub const FENCE: Self = Self(6);
    /// Tells a PE that this one is at a barrier.
    pub const ARRIVE: Self = Self(7);
    /// Tells a PE that the job has failed. The value says why.
    pub const FAIL: Self = Self(8);
    /// A bad address, which need not fit its fields: the PE follows the op, and the value is the word.
    const REFUSE: Self = Self(9);
}

impl Packed {
    /// A command for `len` words from `to` on, or else one that makes the proxy refuse them.
    pub fn new(job: Job, op: Op, to: Address, len: usize, value: u64) -> Self {
        job.check(to, len).map_or_else(Self::refuse, |()| Self {
            head: op.0 | (to.pe as u64) << PE_SHIFT | (to.word as u64) << WORD_SHIFT,
            value,
        })
    }

    /// A command that names no word.
    pub fn for_pe(op: Op, pe: usize, value: u64) -> Self {
        Self { head: op.0 | (pe as u64) << PE_SHIFT, value }
    }

    pub fn refuse(Refused(Address { pe, word }): Refused) -> Self {
        Self { head: Op::REFUSE.0 | (pe as u64) << CELL_SHIFT, value: word as u64 }
    }

    pub fn with_reply(self, cell: usize) -> Self {
        let cell = if self.op() == Op::REFUSE { 0 } else { cell as u64 };
        Self { head: self.head | cell << CELL_SHIFT, ..self }
    }

    /// The value for `len` words of this PE's own memory, from `local` on.
    pub fn block(local: usize, len: usize) -> u64 {
        (local as u64) << 32 | len as u64
    }

    #[inline]
    fn check(self, job: Job) -> Result<(), Refused> {
        let (far, (local, len)) = (self.far(), self.local());
        match self.op() {
            Op::FETCH_ADD if self.cell() < job.layout.reply_cells => job.check(far, 1),
            Op::PUT | Op::GET if local + len <= job.layout.words() => job.check(far, len),
            Op::PUT_WORD | Op::SIGNAL_SET | Op::SIGNAL_ADD => job.check(far, 1),
            Op::FENCE | Op::ARRIVE | Op::FAIL => job.check(far, 0),
            Op::REFUSE => {
                let (pe, word) = ((self.head >> CELL_SHIFT) as usize, self.value as usize);
                Err(Refused(Address { pe, word }))
            }
            _ => Err(Refused(far)),
        }
    }

    #[inline(always)]
    fn unpack(self, job: Job) -> Command {
        let (layout, far, (local, len), value) = (job.layout, self.far(), self.local(), self.value);
        let signal = |word, op| Command::Signal { to: Address { word, ..far }, value, op };
        match self.op() {
            Op::PUT_WORD => Command::PutWord { to: far, value },
            Op::PUT => Command::Put { to: far, from: local, len },
            Op::GET => Command::Get { from: far, to: local, len },
            Op::FETCH_ADD => Command::FetchAdd { to: far, value, reply: layout.reply(self.cell()) },
            Op::SIGNAL_SET => signal(far.word, Signal::Set),
            Op::SIGNAL_ADD => signal(far.word, Signal::Add),
            Op::ARRIVE => signal(layout.arrivals(), Signal::Add),
            Op::FAIL => signal(layout.failure(), Signal::Set),
            _ => Command::Fence,
        }
    }

    fn op(self) -> Op {
        Op(self.head % (1 << CELL_SHIFT))
    }

    pub fn cell(self) -> usize {
        (self.head >> CELL_SHIFT) as usize % MOST_CELLS
    }

    fn far(self) -> Address {
        let (pe, word) = (self.head >> PE_SHIFT, self.head >> WORD_SHIFT);
        Address { pe: pe as usize % MOST_PES, word: word as usize }
    }

    fn local(self) -> (usize, usize) {
        ((self.value >> 32) as usize, self.value as u32 as usize)
    }
}

/// Commands that have been checked. They stay packed, since a proxy has only nanoseconds for each.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    job: Job,
    packed: &'a [Packed],
}

impl<'a> Batch<'a> {
    pub fn check(job: Job, packed: &'a [Packed]) -> Result<Self, Refused> {
        packed.iter().try_for_each(|command| command.check(job)).map(|()| Self { job, packed })
    }

    pub fn iter(self) -> impl ExactSizeIterator<Item = Command> {
        self.packed.iter().map(move |command| command.unpack(self.job))
    }
}
