//! The text, in chunks. A file is mapped as one chunk, and a pipe is read in bounded memory.
//!
//! Invariant: each chunk starts with the last `pattern.len() - 1` bytes of the one before, so every
//! match lies whole in exactly one chunk.

use memmap2::Mmap;
use std::error::Error;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::thread;
use wavequeue::{Consumer, Producer};

/// The most new bytes in a chunk from a pipe. As many again are read ahead.
const CHUNK: usize = 4 << 20;
/// The most bytes for one `read`.
const READ: usize = 1 << 16;

#[derive(Clone, Copy)]
pub struct Chunk<'a> {
    /// Where it starts in the text.
    pub offset: u64,
    pub bytes: &'a [u8],
}

pub struct Input {
    name: String,
    source: Source,
}

enum Source {
    Mapped(Mmap),
    Piped(Box<dyn Read + Send>),
}

impl Input {
    /// `-` is the standard input. Whatever cannot be mapped is read as a pipe.
    pub fn open(path: &Path) -> Result<Self, Box<dyn Error>> {
        if path == Path::new("-") {
            let source = Source::Piped(Box::new(io::stdin()));
            return Ok(Self { name: "the standard input".into(), source });
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|error| cannot_read(&name, &error))?;
        // SAFETY: like other search tools, this trusts that nobody shortens the file meanwhile.
        let source = match unsafe { Mmap::map(&file) } {
            Ok(mapping) if !mapping.is_empty() => Source::Mapped(mapping),
            _ => Source::Piped(Box::new(file)),
        };
        Ok(Self { name, source })
    }

    /// The length that no chunk exceeds.
    #[cfg(feature = "cuda")]
    pub fn max_chunk(&self, pattern: &[u8]) -> usize {
        match &self.source {
            Source::Mapped(mapping) => mapping.len(),
            Source::Piped(_) => pattern.len() - 1 + CHUNK,
        }
    }

    /// Has `search` count the matches in each chunk.
    pub fn search(
        self,
        pattern: &[u8],
        mut search: impl FnMut(Chunk<'_>) -> Result<u64, Box<dyn Error>>,
    ) -> Result<Totals, Box<dyn Error>> {
        match self.source {
            Source::Mapped(text) => {
                let matches = search(Chunk { offset: 0, bytes: &text })?;
                Ok(Totals { matches, bytes: text.len() as u64 })
            }
            Source::Piped(pipe) => {
                let (tx, rx) = wavequeue::bounded(CHUNK);
                // Not scoped: a search that fails must not wait for a pipe that stays open.
                let reader = thread::spawn(move || read_ahead(pipe, &tx));
                let totals = search_stream(&rx, pattern.len() - 1, search)?;
                let read = reader.join().expect("the reader panicked");
                read.map(|()| totals).map_err(|error| cannot_read(&self.name, &error))
            }
        }
    }
}

pub struct Totals {
    pub matches: u64,
    pub bytes: u64,
}

fn cannot_read(name: &str, error: &io::Error) -> Box<dyn Error> {
    format!("cannot read {name}: {error}").into()
}

fn read_ahead(mut pipe: impl Read, tx: &Producer<u8>) -> io::Result<()> {
    let mut buffer = vec![0; READ];
    loop {
        match pipe.read(&mut buffer) {
            Ok(len) if len == 0 || tx.push_slice(&buffer[..len]).is_err() => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

/// A chunk is whatever has arrived, so a slow pipe's matches are printed at once, and a fast pipe
/// is searched in large chunks.
fn search_stream(
    rx: &Consumer<u8>,
    overlap: usize,
    mut search: impl FnMut(Chunk<'_>) -> Result<u64, Box<dyn Error>>,
) -> Result<Totals, Box<dyn Error>> {
    let (mut buffer, mut kept) = (vec![0; overlap + CHUNK], 0);
    let mut totals = Totals { matches: 0, bytes: 0 };
    while let Ok(new) = rx.pop_slice(&mut buffer[kept..][..CHUNK]) {
        let (offset, len) = (totals.bytes - kept as u64, kept + new);
        totals.matches += search(Chunk { offset, bytes: &buffer[..len] })?;
        totals.bytes += new as u64;
        kept = overlap.min(len);
        buffer.copy_within(len - kept..len, 0);
    }
    Ok(totals)
}
