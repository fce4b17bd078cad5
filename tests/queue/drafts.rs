//! Writing in place, and the slice push that is all or nothing.

use crate::{MOMENT, both, every, settle};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use wavequeue::{Position, Refusal};

#[test]
fn every_way_of_filling_crosses_the_wrap_in_order() {
    for (tx, rx) in every(7) {
        for lap in 0..7 {
            let mut draft = tx.write(6).unwrap();
            draft.push(0).unwrap();
            draft.push_slice(&[1, 2]).unwrap();
            // SAFETY: nobody else has the segment, and the slot is written before it counts.
            unsafe {
                let (first, second) = draft.spare_slots();
                assert_eq!(first.len() + second.len(), 3);
                first[0].write(3);
                draft.set_len(4);
            }
            let mut rest = 4..;
            assert_eq!((draft.fill(&mut rest), rest.next()), (2, Some(6)));
            assert_eq!((draft.len(), draft.capacity(), rx.len()), (6, 6, 0));
            assert_eq!(draft.commit().unwrap().get(), 6 * (lap + 1));
            assert!(rx.try_iter().eq(0..6));
        }
    }
}

#[test]
fn a_draft_refuses_more_than_it_reserved_and_may_commit_less() {
    for (tx, rx) in every(4) {
        let mut draft = tx.write(3).unwrap();
        let error = draft.push_slice(&[1, 2, 3, 4]).unwrap_err();
        assert_eq!((error.refusal(), error.pushed()), (Refusal::Full, 3));
        assert_eq!(draft.push(5).unwrap_err().into_inner(), 5);
        draft.truncate(1);
        draft.push(6).unwrap();
        assert_eq!(draft.commit().unwrap().get(), 2);
        assert_eq!(tx.try_push_all(&[7, 8]).unwrap().get(), 4);
        assert!(rx.try_iter().eq([1, 6, 7, 8]));
    }
}

#[test]
fn too_much_is_refused_at_once_and_nothing_always_succeeds() {
    for (tx, rx) in every(300) {
        assert_eq!(tx.write(301).unwrap_err(), Refusal::TooLarge);
        assert_eq!(tx.write(usize::MAX).unwrap_err(), Refusal::TooLarge);
        assert_eq!(tx.push_all(&[0; 301]), Err(Refusal::TooLarge));
        tx.push_all(&[0; 299]).unwrap();
        assert_eq!(tx.try_write(2).unwrap_err(), Refusal::Full);
        assert_eq!(tx.write_timeout(2, MOMENT).unwrap_err(), Refusal::TimedOut);
        assert_eq!(tx.try_push_all(&[1, 2]), Err(Refusal::Full));
        assert_eq!(tx.push_all_timeout(&[1, 2], MOMENT), Err(Refusal::TimedOut));
        let unused = tx.write(1).unwrap();
        tx.close();
        assert_eq!(unused.commit(), Ok(Position::default()));
        assert_eq!(tx.write(1).unwrap_err(), Refusal::Closed);
        assert_eq!(tx.push_all(&[1]), Err(Refusal::Closed));
        assert_eq!(tx.write(0).unwrap().commit(), Ok(Position::default()));
        assert_eq!(tx.push_all(&[]), Ok(Position::default()));
        assert_eq!(rx.len(), 299);
    }
}

#[test]
fn other_producers_wait_for_a_draft_or_hear_that_it_is_busy() {
    for (tx, rx) in every(4) {
        thread::scope(|s| {
            let mut draft = tx.write(2).unwrap();
            assert_eq!(tx.try_push(9).unwrap_err().refusal(), Refusal::Busy);
            assert_eq!(tx.push_timeout(9, MOMENT).unwrap_err().refusal(), Refusal::TimedOut);
            s.spawn(|| tx.push(3).unwrap());
            settle();
            draft.fill([1, 2]);
            draft.commit().unwrap();
        });
        assert!(rx.try_iter().eq(1..=3));
    }
}

#[test]
fn a_refused_commit_gives_its_items_back() {
    for (tx, rx) in every(3) {
        tx.push_all(&[1, 2]).unwrap();
        rx.pop().unwrap();
        let mut draft = tx.write(2).unwrap();
        draft.fill([3, 4]);
        rx.close();
        let error = draft.commit().unwrap_err();
        assert_eq!((error.refusal(), error.into_inner()), (Refusal::Closed, vec![3, 4]));
        assert!(rx.iter().eq([2]));
    }
}

#[test]
fn a_drop_a_panic_and_a_refusal_send_nothing_and_leak_nothing() {
    let item = Arc::new(());
    for (tx, rx) in both(3) {
        tx.write(3).unwrap().fill([item.clone(), item.clone()]);
        let failing = (0..3).map(|index| if index < 2 { item.clone() } else { panic!("no item") });
        assert!(catch_unwind(|| tx.write(3).unwrap().fill(failing)).is_err());
        assert_eq!((Arc::strong_count(&item), rx.len()), (1, 0));

        tx.try_push(item.clone()).unwrap();
        let mut draft = tx.write(2).unwrap();
        draft.fill([item.clone(), item.clone()]);
        drop(rx);
        let error = draft.commit().unwrap_err();
        assert_eq!(Arc::strong_count(&item), 3);
        drop(error);
        assert_eq!(Arc::strong_count(&item), 1);
    }
}

#[test]
fn a_panic_in_an_items_drop_frees_the_others_and_the_end() {
    struct Fuse(Arc<bool>);

    impl Drop for Fuse {
        fn drop(&mut self) {
            assert!(!*self.0, "a panic in drop");
        }
    }

    let [lit, unlit] = [true, false].map(Arc::new);
    for (tx, _rx) in both(2) {
        let mut draft = tx.write(2).unwrap();
        draft.fill([&lit, &unlit].map(|item| Fuse(item.clone())));
        assert!(catch_unwind(AssertUnwindSafe(|| drop(draft))).is_err());
        assert_eq!([&lit, &unlit].map(Arc::strong_count), [1, 1]);
        assert_eq!(tx.try_write(2).unwrap().capacity(), 2);
    }
}

#[test]
fn long_slices_and_drafts_of_two_producers_do_not_mix() {
    const LEN: usize = if cfg!(miri) { 5 } else { 100 };
    for (tx, rx) in every(LEN + LEN / 2) {
        let items: Vec<_> = thread::scope(|s| {
            s.spawn(|| (0..LEN).for_each(|_| _ = tx.push_all(&[1; LEN]).unwrap()));
            s.spawn(|| {
                for _ in 0..LEN {
                    let mut draft = tx.write(LEN).unwrap();
                    draft.fill(std::iter::repeat(2));
                    draft.commit().unwrap();
                }
            });
            rx.iter().take(2 * LEN * LEN).collect()
        });
        assert!(items.chunks(LEN).all(|run| run == [run[0]; LEN]));
    }
}
