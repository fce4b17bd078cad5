//! Memory, as cpp/loom_platform.hpp and cpp/calls.cpp reach it.

use crate::harness::{self, Depth};
use crate::scopes::{self, Address, Scope};
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};
use wavequeue::model::{self, AtomicU32, AtomicU64, Tracker, Words};

#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line(#[allow(dead_code, reason = "C++ reads it")] [u8; 128]);

thread_local! {
    static MEMORY: RefCell<Vec<Vec<Line>>> = RefCell::default();
}

/// [`harness::check`], with fresh device memory for each execution. A model that needs a bound is also
/// searched by value, with none.
pub fn check<O: Ord + Debug + Send + 'static>(
    depth: Depth,
    expected: impl IntoIterator<Item = O>,
    model: fn() -> O,
) {
    let expected: BTreeSet<O> = expected.into_iter().collect();
    let run = move || {
        start_execution();
        model()
    };
    assert_eq!(harness::explore("", depth, run), expected);
    if let Depth::Preemptions(_) = depth {
        assert_eq!(harness::explore("", Depth::ByValue, run), expected);
    }
}

/// Frees the last execution's memory.
pub fn start_execution() {
    MEMORY.take();
    scopes::reset();
}

/// An atomic word of zero, in device memory.
pub fn device_word() -> Address {
    let word = model_memory(8);
    // SAFETY: the memory is new, and zeroed.
    unsafe { model_declare_word(word, 8) };
    word.addr().get()
}

/// A plain word that C++ can reach too.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Cell(NonNull<u64>);

impl Cell {
    pub fn new() -> Self {
        let cell = model_memory(8);
        model_declare_cell(cell);
        Self(cell.cast())
    }

    pub fn get(self) -> u64 {
        model_touch(self.0.addr().get(), false);
        // SAFETY: the memory lasts for this execution, and loom runs one thread at a time.
        unsafe { self.0.read() }
    }

    pub fn set(self, value: u64) {
        model_touch(self.0.addr().get(), true);
        // SAFETY: as above.
        unsafe { self.0.write(value) }
    }
}

fn ordering(order: u32) -> Ordering {
    [Relaxed, Acquire, Release, AcqRel][order as usize]
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_memory(bytes: usize) -> NonNull<u8> {
    let mut lines = vec![Line([0; 128]); bytes.div_ceil(128)];
    let base = NonNull::new(lines.as_mut_ptr()).unwrap().cast();
    MEMORY.with_borrow_mut(|memory| memory.push(lines));
    base
}

/// # Safety
/// `word` points to a zeroed word of `bytes`.
#[unsafe(no_mangle)]
unsafe extern "C-unwind" fn model_declare_word(word: NonNull<u8>, bytes: u32) {
    // SAFETY: promised by the caller. A view stays listed after it is dropped.
    unsafe {
        if bytes == 4 {
            drop(Words::<AtomicU32>::at(word, 1))
        } else {
            drop(Words::<AtomicU64>::at(word, 1))
        }
    }
    scopes::declare_on_device(word.addr().get());
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_pin(word: Address) {
    scopes::pin(word);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_declare_cell(cell: NonNull<u8>) {
    Tracker::new(cell, 1);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_host_load(word: Address, order: u32) -> u64 {
    scopes::host_load(word, ordering(order))
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_host_store(word: Address, value: u64, order: u32) {
    scopes::host_store(word, value, ordering(order));
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_load(word: Address, order: u32, scope: Scope) -> u64 {
    scopes::load(word, ordering(order), scope)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_store(word: Address, value: u64, order: u32, scope: Scope) {
    scopes::store(word, value, ordering(order), scope);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_update(
    word: Address,
    how: u32,
    operand: u64,
    expected: u64,
    all_ones: u64,
    order: u32,
    scope: Scope,
) -> u64 {
    let apply = |old: u64| match how {
        0 => Some(old.wrapping_add(operand) & all_ones),
        1 => Some(old.max(operand)),
        2 => Some(old | operand),
        3 => Some(old & operand),
        _ => (old == expected).then_some(operand),
    };
    scopes::update(word, ordering(order), scope, apply)
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_fence(order: u32, scope: Scope) {
    scopes::fence(ordering(order), scope);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_touch(cell: Address, writes: bool) {
    model::touch_cell_at(cell, writes);
}

#[unsafe(no_mangle)]
extern "C-unwind" fn model_poll() {
    model::poll();
}
