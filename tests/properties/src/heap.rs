//! Random allocations and frees agree with a plain map of the pages.

use proptest::prelude::*;
use wavequeue::{Block, Heap};

const PAGE: usize = Heap::PAGE;

proptest! {
    #[test]
    fn a_refusal_means_that_no_run_fits(
        pages in 1..300usize,
        steps in prop::collection::vec((1..80usize, any::<Option<prop::sample::Index>>()), 0..100),
    ) {
        let heap = Heap::new(pages * PAGE).unwrap();
        let (mut used, mut blocks) = (vec![false; pages], Vec::<Block<'_>>::new());
        for (count, victim) in steps {
            if let Some(victim) = victim.filter(|_| !blocks.is_empty()) {
                let block = blocks.swap_remove(victim.index(blocks.len()));
                used[block.offset() / PAGE..][..block.len() / PAGE].fill(false);
            }
            if let Ok(block) = heap.alloc(count * PAGE) {
                let run = &mut used[block.offset() / PAGE..][..count];
                prop_assert!(!run.contains(&true));
                run.fill(true);
                blocks.push(heap.adopt(block.into_offset()).unwrap());
                prop_assert_eq!(blocks.last().unwrap().len(), count * PAGE);
            } else {
                prop_assert!(used.split(|&used| used).all(|hole| hole.len() < count));
            }
            prop_assert_eq!(heap.available(), used.iter().filter(|&&used| !used).count() * PAGE);
        }
    }
}
