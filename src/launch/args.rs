//! A kernel's arguments, set by index.
//!
//! Invariant: laid out in index order, the parameters fit in [`Args::MAX_BYTES`] and the local
//! memory in 32 bits. Offsets are computed when they are needed, so they never go out of date.

use super::{Access, BufferArg};
use bytemuck::NoUninit;
use std::alloc::Layout;
use std::collections::BTreeMap;
use std::mem::discriminant;

/// A local-memory argument is aligned to its size, or to this if it is larger.
const MAX_LOCAL_ALIGN: usize = 128;
/// A kernel receives local offsets in 32 bits.
const MAX_LOCAL_BYTES: usize = i32::MAX as usize;

/// The arguments of a kernel, for a launch in software or on a GPU.
///
/// Set them in any order, and replace any of them between launches. An index keeps the kind and
/// the size that it was first given. A refused call changes nothing.
///
/// ```
/// use wavequeue::launch::Args;
///
/// let mut args = Args::new();
/// args.set_local(2, 16)?;
/// args.set_local(1, 4)?;
/// args.set(0, &7u64)?;
/// assert_eq!((args.local_offset(2), args.local_bytes()), (Some(16), 32));
/// assert_eq!(args.set(0, &7u8).unwrap_err().index(), 0);
/// # Ok::<(), wavequeue::launch::ArgError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Args(BTreeMap<usize, Arg>);

#[derive(Clone, Debug)]
pub(super) enum Arg {
    Value { bytes: Box<[u8]>, layout: Layout },
    Local { size: usize },
    Buffer { buffer: BufferArg, access: Access },
}

impl Arg {
    /// The layout of what the kernel receives: the value, an offset or an address.
    fn parameter(&self) -> Layout {
        match self {
            Self::Value { layout, .. } => *layout,
            Self::Local { .. } => Layout::new::<u32>(),
            Self::Buffer { .. } => Layout::new::<u64>(),
        }
    }
}

impl Args {
    /// The most bytes that the arguments take, with the padding between them. A local-memory
    /// argument takes 4, and a buffer 8.
    pub const MAX_BYTES: usize = 4000;

    /// No arguments.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Passes a copy of `value`. For a queue, stream, pool or heap on a GPU, pass its `handle()`.
    ///
    /// # Errors
    /// If it has no bytes or does not fit, or `index` has another kind or size.
    pub fn set<T: NoUninit>(&mut self, index: usize, value: &T) -> Result<(), ArgError> {
        let bytes = bytemuck::bytes_of(value).into();
        self.put(index, Arg::Value { bytes, layout: Layout::new::<T>() })
    }

    /// Asks for `bytes` of each workgroup's local memory. The kernel receives their offset, as a
    /// `u32`. Setting it again with another size moves the local arguments that follow it.
    ///
    /// # Errors
    /// If `bytes` is zero, the total reaches 2 GiB, or `index` has another kind.
    pub fn set_local(&mut self, index: usize, bytes: usize) -> Result<(), ArgError> {
        if bytes == 0 {
            return Err(ArgError::Empty { index });
        }
        self.put(index, Arg::Local { size: bytes })
    }

    /// Passes a buffer, which the kernel will use as `access` says.
    ///
    /// # Errors
    /// If it does not fit, or `index` has another kind.
    pub fn set_buffer(
        &mut self,
        index: usize,
        buffer: impl Into<BufferArg>,
        access: Access,
    ) -> Result<(), ArgError> {
        self.put(index, Arg::Buffer { buffer: buffer.into(), access })
    }

    fn put(&mut self, index: usize, arg: Arg) -> Result<(), ArgError> {
        let size = arg.parameter().size();
        match self.0.get(&index) {
            _ if size == 0 => return Err(ArgError::Empty { index }),
            _ if index >= Self::MAX_BYTES => return Err(ArgError::TooLarge { index }),
            Some(old) if discriminant(old) != discriminant(&arg) => {
                return Err(ArgError::WrongKind { index });
            }
            Some(old) if old.parameter().size() != size => {
                return Err(ArgError::WrongSize { index, expected: old.parameter().size(), size });
            }
            _ => {}
        }
        let old = self.0.insert(index, arg);
        let error = if self.bytes() > Self::MAX_BYTES {
            ArgError::TooLarge { index }
        } else if self.local_bytes() > MAX_LOCAL_BYTES {
            ArgError::LocalMemory { index, limit: MAX_LOCAL_BYTES }
        } else {
            return Ok(());
        };
        match old {
            Some(old) => self.0.insert(index, old),
            None => self.0.remove(&index),
        };
        Err(error)
    }

    /// The number of arguments that are set. The global offset is not one of them.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether no argument is set.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The bytes that the arguments take, out of [`MAX_BYTES`](Self::MAX_BYTES).
    #[must_use]
    pub fn bytes(&self) -> usize {
        self.parameters().last().map_or(0, |(_, arg, offset)| offset + arg.parameter().size())
    }

    /// Where the argument at `index` lies among the parameters, if it is set.
    #[must_use]
    pub fn offset(&self, index: usize) -> Option<usize> {
        self.parameters().find(|&(at, ..)| at == index).map(|(.., offset)| offset)
    }

    /// Where the argument at `index` lies in local memory, if it is a local one. The offset is a
    /// multiple of its size or of 128, whichever is smaller.
    #[must_use]
    pub fn local_offset(&self, index: usize) -> Option<usize> {
        self.locals().find(|(at, _)| *at == index).map(|(_, bytes)| bytes.start)
    }

    /// The local memory that each workgroup needs: on a GPU, the dynamic shared memory.
    #[must_use]
    pub fn local_bytes(&self) -> usize {
        self.locals().last().map_or(0, |(_, bytes)| bytes.end)
    }

    /// The buffer arguments in index order: each one's index, buffer and access.
    pub fn buffers(&self) -> impl Iterator<Item = (usize, &BufferArg, Access)> {
        self.0.iter().filter_map(|(&index, arg)| match arg {
            Arg::Buffer { buffer, access } => Some((index, buffer, *access)),
            _ => None,
        })
    }

    pub(super) fn get(&self, index: usize) -> Option<&Arg> {
        self.0.get(&index)
    }

    /// Checks what only a launch can: that no index was left out, and that a workgroup has room.
    pub(super) fn check(&self, limit: usize) -> Result<(), ArgError> {
        if let Some((index, _)) = self.0.keys().enumerate().find(|&(nth, &index)| index != nth) {
            return Err(ArgError::Missing { index });
        }
        match self.locals().find(|(_, bytes)| bytes.end > limit) {
            Some((index, _)) => Err(ArgError::LocalMemory { index, limit }),
            None => Ok(()),
        }
    }

    /// Each argument with its index, and its offset among the parameters.
    pub(super) fn parameters(&self) -> impl Iterator<Item = (usize, &Arg, usize)> {
        self.0.iter().scan(0usize, |end, (&index, arg)| {
            let offset = end.next_multiple_of(arg.parameter().align());
            *end = offset + arg.parameter().size();
            Some((index, arg, offset))
        })
    }

    /// Each local argument's index, and its bytes in local memory.
    pub(super) fn locals(&self) -> impl Iterator<Item = (usize, std::ops::Range<usize>)> {
        let mut end = 0usize;
        self.0.iter().filter_map(move |(&index, arg)| {
            let &Arg::Local { size } = arg else { return None };
            let start = end.checked_next_multiple_of(size.min(MAX_LOCAL_ALIGN)).unwrap_or(end);
            end = start.saturating_add(size);
            Some((index, start..end))
        })
    }
}

/// An argument that was refused, when it was set or at a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains its fields")]
pub enum ArgError {
    /// A value or a local argument of no bytes.
    #[error("argument {index} has no bytes")]
    Empty { index: usize },
    /// The arguments would pass [`Args::MAX_BYTES`].
    #[error("with argument {index}, the arguments take more than 4,000 bytes")]
    TooLarge { index: usize },
    /// A value of another size than the index has.
    #[error("argument {index} takes {expected} bytes, not {size}")]
    WrongSize { index: usize, expected: usize, size: usize },
    /// The index was first set as another kind of argument: a value, local memory or a buffer.
    #[error("argument {index} was set before as another kind of argument")]
    WrongKind { index: usize },
    /// An index that the kernel needs was never set.
    #[error("argument {index} was never set")]
    Missing { index: usize },
    /// More local memory than a workgroup has.
    #[error("with argument {index}, local memory passes the limit of {limit} bytes")]
    LocalMemory { index: usize, limit: usize },
    /// A host buffer in a launch on a GPU, or a device buffer in a launch in software.
    #[error("the buffer of argument {index} is not in the memory of the device that would run it")]
    ForeignBuffer { index: usize },
}

impl ArgError {
    /// The index of the argument.
    #[must_use]
    pub fn index(&self) -> usize {
        let (Self::Empty { index }
        | Self::TooLarge { index }
        | Self::WrongSize { index, .. }
        | Self::WrongKind { index }
        | Self::Missing { index }
        | Self::LocalMemory { index, .. }
        | Self::ForeignBuffer { index }) = *self;
        index
    }
}
