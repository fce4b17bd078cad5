//! The calls of a queue between threads allocate nothing, and a select keeps nothing of the ends that it
//! no longer has.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::time::Duration;
use wavequeue::Mask;

thread_local! {
    static ALLOCATED: Cell<usize> = const { Cell::new(0) };
    static FREED: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it only counts, and leaves the work to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set(ALLOCATED.get() + layout.size());
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        FREED.set(FREED.get() + layout.size());
        // SAFETY: the caller's promise is passed on.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn only_construction_allocates() {
    for make in [wavequeue::bounded::<u64>, wavequeue::ticketed] {
        ALLOCATED.set(0);
        let (tx, rx) = make(1000);
        assert!((8000..8000 + 4096).contains(&ALLOCATED.replace(0)));

        rx.pop_timeout(Duration::from_millis(5)).unwrap_err();
        for _ in 0..100 {
            tx.clone().push(1).unwrap();
            tx.push_slice(&[2; 100]).unwrap();
            tx.push_iter(0..100).unwrap();
            tx.push_wave(Mask::from_bits(!2), &[3; 64]).unwrap();
            rx.pop().unwrap();
            assert_eq!(rx.pop_wave(Mask::ALL, &mut [0; 64]), Ok(Mask::ALL));
            rx.pop_slice(&mut [0; 100]).unwrap();
            drop(rx.read(1000).unwrap());
            tx.quiet().unwrap();
        }
        tx.close();
        assert_eq!(ALLOCATED.get(), 0);
    }
}

#[test]
fn a_select_does_not_grow_as_ends_come_and_go() {
    let ((_tx, rx), mut select) = (wavequeue::bounded::<u64>(1), wavequeue::Select::new());
    select.set_spin(Duration::ZERO);
    let mut held_after = |rounds| {
        for round in 0..rounds {
            let index = select.consumer(&rx);
            if round % 100 == 0 {
                select.ready_timeout(Duration::from_micros(100)).unwrap_err();
            }
            assert!(select.remove(index));
        }
        ALLOCATED.get().wrapping_sub(FREED.get()).cast_signed()
    };
    assert!(held_after(1000) + 4096 > held_after(10_000));
}
