//! Judges what a round's threads have done.

use std::collections::{HashMap, HashSet};

/// An item has its producer's number in its high half, and counts up in its low half.
pub fn item(producer: u64, count: u64) -> u64 {
    producer << 32 | count
}

#[derive(Default)]
pub struct Sent {
    /// The items that went in, with their positions if the call has told them.
    pub accepted: HashMap<u64, Option<u64>>,
    /// The items of dropped slices, of which any first part may have gone in.
    pub doubtful: Vec<Vec<u64>>,
    /// What `force_push` took out.
    pub displaced: Vec<u64>,
}

/// The items that one consumer took in one call, and the position of the last if the call has told it.
pub struct Taken(pub Vec<u64>, pub Option<u64>);

/// Returns the number of items that passed.
pub fn judge(sent: &[Sent], taken: &[Vec<Taken>]) -> usize {
    let accepted: HashMap<_, _> = sent.iter().flat_map(|sent| &sent.accepted).collect();
    let position = |item: &u64| accepted.get(item).and_then(|known| **known);
    let mut out = HashSet::new();
    let popped = taken.iter().flatten().flat_map(|call| &call.0);
    for item in popped.chain(sent.iter().flat_map(|sent| &sent.displaced)) {
        assert!(out.insert(*item), "{item:x} came out twice");
    }
    assert!(accepted.keys().all(|item| out.contains(item)), "an item was lost");
    let mut expected = accepted.len();
    for slice in sent.iter().flat_map(|sent| &sent.doubtful) {
        expected += slice.iter().take_while(|item| out.contains(item)).count();
    }
    assert_eq!(out.len(), expected, "an item came out that was refused");
    let positions: Vec<u64> = accepted.keys().filter_map(|item| position(item)).collect();
    assert_eq!(
        HashSet::<&u64>::from_iter(&positions).len(),
        positions.len(),
        "a position was given twice"
    );

    for calls in taken {
        let known = calls.iter().flat_map(|call| &call.0).filter_map(position);
        assert!(known.is_sorted(), "a consumer got items out of order");
        for Taken(items, last) in calls {
            // One call takes consecutive items, so all the known positions give the same first one.
            let starts = (0..).zip(items).filter_map(|(rank, item)| Some(position(item)? - rank));
            let told = last.map(|last| last + 1 - items.len() as u64);
            assert!(
                HashSet::<u64>::from_iter(starts.chain(told)).len() <= 1,
                "a call's items were apart"
            );
        }
    }
    out.len()
}
