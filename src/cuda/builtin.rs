//! The crate's own kernels, in `builtin.cu`. They ship as PTX, so that no owner needs NVRTC.

use super::error::Error;
use super::gpu::{Author, Gpu};
use super::kernel::Kernel;
use super::module::Module;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

/// The first call for a GPU loads them all, and so waits for its running kernels.
pub(super) fn kernel(gpu: &Gpu, name: &str) -> Result<Kernel, Error> {
    static LOADED: Mutex<BTreeMap<usize, Module>> = Mutex::new(BTreeMap::new());
    let mut kernel = match LOADED.lock().entry(gpu.ordinal()) {
        Entry::Occupied(module) => module.get().kernel(name),
        Entry::Vacant(place) => {
            // SAFETY: this is PTX.
            let module = unsafe { gpu.load(include_bytes!("builtin.ptx")) }?;
            // A driver from before CUDA 12.4 loads each kernel only when it is named.
            for name in ["close_queue", "close_try_queue", "heap_alloc", "heap_free"] {
                module.kernel(name)?;
            }
            place.insert(module).kernel(name)
        }
    }?;
    kernel.author = Author::Crate;
    Ok(kernel)
}
