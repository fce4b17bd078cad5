//! Arguments as a kernel receives them: one block of bytes, with the global offset last.

use super::args::Arg;
use super::{ArgError, Args, Grid};
use std::ops::Range;

/// Aligned for every value that fits in it.
#[repr(C, align(2048))]
struct Storage([u8; 4096]);

/// The parameters of one launch. Later edits of its [`Args`] do not reach them.
pub(crate) struct Params {
    storage: Box<Storage>,
    places: Vec<Range<usize>>,
}

impl Params {
    /// Fails if an index was left out, or local memory passes `local_limit` bytes.
    pub(crate) fn new(args: &Args, grid: &Grid, local_limit: usize) -> Result<Self, ArgError> {
        args.check(local_limit)?;
        let mut params = Self { storage: Box::new(Storage([0; 4096])), places: Vec::new() };
        let mut locals = args.locals().map(|(_, bytes)| bytes.start as u32);
        for (_, arg, offset) in args.parameters() {
            match arg {
                Arg::Value { bytes, .. } => params.push(offset, bytes),
                Arg::Local { .. } => {
                    params.push(offset, &locals.next().expect("one for each").to_ne_bytes());
                }
                Arg::Buffer { buffer, .. } => params.push(offset, &buffer.address().to_ne_bytes()),
            }
        }
        let last = args.bytes().next_multiple_of(align_of::<u32>());
        params.push(last, bytemuck::bytes_of(&grid.offset()));
        Ok(params)
    }

    fn push(&mut self, offset: usize, bytes: &[u8]) {
        let place = offset..offset + bytes.len();
        self.storage.0[place.clone()].copy_from_slice(bytes);
        self.places.push(place);
    }

    /// The aligned bytes of each parameter, in index order, and then the global offset's.
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.places.iter().map(|place| &self.storage.0[place.clone()])
    }
}
