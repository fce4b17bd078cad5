//! What all the processing elements (PEs) of a job agree on: their memory, and how a job fails.

#[cfg(loom)]
pub use loom::sync::atomic::AtomicU64 as Word;
#[cfg(not(loom))]
pub use std::sync::atomic::AtomicU64 as Word;

pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A PE's place in its job.
#[derive(Clone, Copy)]
pub struct Job {
    pub pe: usize,
    pub pes: usize,
    pub layout: Layout,
}

/// A word of some PE's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub pe: usize,
    pub word: usize,
}

/// Each PE's memory, which starts as zeroes: the symmetric heap, the runtime's own words, the cells
/// for replies, and the staging buffers that blocks pass through. Its methods give word indices.
#[derive(Clone, Copy)]
pub struct Layout {
    pub heap_words: usize,
    pub reply_cells: usize,
    pub buffers: usize,
    pub buffer_words: usize,
}

/// A GPU's cache line, in words.
const LINE: usize = 16;

impl Layout {
    /// Counts the arrivals of all PEs at barriers.
    pub fn arrivals(self) -> usize {
        self.heap_words.next_multiple_of(LINE)
    }

    /// Counts the barriers that this PE has entered.
    pub fn barriers(self) -> usize {
        self.arrivals() + 1
    }

    /// Zero, until some PE writes a [`Failure`] there.
    pub fn failure(self) -> usize {
        self.arrivals() + 2
    }

    /// Three words, of which an aligned pair repeats the latest reply to a kernel.
    #[cfg(feature = "cuda")]
    pub fn latest(self) -> usize {
        self.arrivals() + LINE / 2
    }

    pub fn reply(self, cell: usize) -> usize {
        self.arrivals() + LINE + cell
    }

    pub fn buffer(self, buffer: usize) -> usize {
        self.reply(self.reply_cells) + buffer * self.buffer_words
    }

    pub fn words(self) -> usize {
        self.buffer(self.buffers)
    }
}

impl Job {
    /// Refuses `len` words from `first` on, unless they all lie in a symmetric heap.
    #[inline]
    pub fn check(self, first: Address, len: usize) -> Result<(), Refused> {
        let Address { pe, word } = first;
        let words = self.layout.heap_words;
        if pe >= self.pes || word > words {
            Err(Refused(first))
        } else if len > words - word {
            Err(Refused(Address { pe, word: words }))
        } else {
            Ok(())
        }
    }
}

/// An address outside the symmetric heap. It ends the job.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("refused word {} of PE {}: it is outside the symmetric heap", .0.word as isize, .0.pe as i32)]
pub struct Refused(pub Address);

/// Why the job has ended, as every PE learns it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("PE {0} died")]
    Died(usize),
    #[error("the proxy of PE {0} died")]
    Proxy(usize),
    #[error("PE {0} used an address outside the symmetric heap")]
    Address(usize),
    #[error("the program failed on PE {0}")]
    Program(usize),
}

impl Failure {
    pub fn to_word(self) -> u64 {
        let (cause, pe) = match self {
            Self::Died(pe) => (1, pe),
            Self::Proxy(pe) => (2, pe),
            Self::Address(pe) => (3, pe),
            Self::Program(pe) => (4, pe),
        };
        (pe as u64) << 8 | cause
    }

    pub fn from_word(word: u64) -> Option<Self> {
        let pe = (word >> 8) as usize;
        match word as u8 {
            0 => None,
            1 => Some(Self::Died(pe)),
            2 => Some(Self::Proxy(pe)),
            3 => Some(Self::Address(pe)),
            _ => Some(Self::Program(pe)),
        }
    }
}
