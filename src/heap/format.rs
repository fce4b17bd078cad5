//! The bytes of a heap: a header, the page map, the detached bits, and the pages.
//!
//! Invariant: every offset follows from the number of pages, and a region is checked against that
//! number once. Nothing that is later written into the region can move them.

use super::map::SPAN;
use crate::CapacityError;
use crate::memory::LINE;
use std::alloc::Layout;
use std::ptr::NonNull;

pub(super) const PAGE: usize = 64;
/// Page numbers fit in 32 bits, with room to add two.
const MAX_PAGES: usize = i32::MAX as usize;
const MAGIC: [u8; 8] = *b"WAVEHEAP";
const VERSION: u32 = 1;

#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: u32,
    page: u32,
    pages: u64,
}

/// Why a region of memory cannot hold a [`Heap`](crate::Heap), or does not hold one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RegionError {
    /// No heap has the size that was asked for.
    #[error(transparent)]
    Capacity(#[from] CapacityError),
    /// The region's address is not a multiple of this many bytes.
    #[error("a heap's region must be aligned to {0} bytes")]
    Misaligned(usize),
    /// The region ends before the heap does.
    #[error("the heap needs {needed} bytes, and the region has {found}")]
    TooShort {
        /// The region's size.
        found: usize,
        /// The least that would do.
        needed: usize,
    },
    /// The magic number is not a heap's.
    #[error("the region does not start with a heap's magic number")]
    Foreign,
    /// The heap has a format that this release cannot read.
    #[error("the heap has format version {0}, not 1")]
    Version(u32),
    /// The header holds values that cannot be right.
    #[error("the heap is damaged: {0}")]
    Damaged(&'static str),
}

/// Where the parts of a heap lie, in bytes from the start of its region.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub(crate) pages: usize,
    pub(crate) layout: Layout,
}

impl Geometry {
    pub(crate) const MAP: usize = LINE;

    /// For a heap of at least `bytes`.
    pub(crate) fn new(bytes: usize) -> Result<Self, CapacityError> {
        let too_large = CapacityError::TooLarge(bytes);
        let mut geometry = match bytes.div_ceil(PAGE) {
            0 => return Err(CapacityError::Zero),
            pages @ ..=MAX_PAGES => Self { pages, layout: Layout::new::<()>() },
            _ => return Err(too_large),
        };
        let size = geometry.pages.saturating_mul(PAGE).saturating_add(geometry.data());
        geometry.layout = Layout::from_size_align(size, LINE).map_err(|_| too_large)?;
        Ok(geometry)
    }

    pub(crate) fn map_words(self) -> usize {
        self.pages.div_ceil(SPAN)
    }

    pub(super) fn detached(self) -> usize {
        Self::MAP + self.map_words() * size_of::<u64>()
    }

    pub(super) fn detached_words(self) -> usize {
        self.pages.div_ceil(u64::BITS as usize)
    }

    pub(crate) fn data(self) -> usize {
        (self.detached() + self.detached_words() * size_of::<u64>()).next_multiple_of(LINE)
    }

    /// Writes an empty heap's metadata. The pages keep their bytes.
    ///
    /// # Safety
    /// `region` may be written, and nobody else is using it.
    pub(super) unsafe fn write(self, region: NonNull<[u8]>) -> Result<(), RegionError> {
        check(region, self.layout.size())?;
        let header =
            Header { magic: MAGIC, version: VERSION, page: PAGE as u32, pages: self.pages as u64 };
        // SAFETY: the region is aligned and long enough, and the caller has it alone.
        unsafe {
            region.cast::<u8>().write_bytes(0, self.data());
            region.cast().write(header);
        }
        Ok(())
    }

    /// Reads a header, and checks that the heap it describes lies within `region`.
    ///
    /// # Safety
    /// `region` is initialised and may be read.
    pub(super) unsafe fn read(region: NonNull<[u8]>) -> Result<Self, RegionError> {
        check(region, Self::MAP)?;
        // SAFETY: the region is aligned and long enough. It is read once, so that what is checked
        // is what is used.
        let header: Header = unsafe { region.cast().read_volatile() };
        if header.magic != MAGIC {
            return Err(RegionError::Foreign);
        } else if header.version != VERSION {
            return Err(RegionError::Version(header.version));
        } else if header.page != PAGE as u32 {
            return Err(RegionError::Damaged("its page size is not 64"));
        }
        let geometry = usize::try_from(header.pages)
            .ok()
            .and_then(|pages| Self::new(pages.checked_mul(PAGE)?).ok())
            .ok_or(RegionError::Damaged("its number of pages is out of range"))?;
        check(region, geometry.layout.size()).map(|()| geometry)
    }
}

fn check(region: NonNull<[u8]>, needed: usize) -> Result<(), RegionError> {
    if !region.addr().get().is_multiple_of(LINE) {
        Err(RegionError::Misaligned(LINE))
    } else if region.len() < needed {
        Err(RegionError::TooShort { found: region.len(), needed })
    } else {
        Ok(())
    }
}
