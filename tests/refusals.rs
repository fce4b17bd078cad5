//! How a refusal travels through `?`, and what it means for the recipes in `docs/migrating.md`.

#![cfg(not(any(loom, wavequeue_shuttle)))]

use std::time::Duration;
use wavequeue::{Refusal, message};

#[test]
fn every_push_can_use_the_question_mark_in_a_function_that_returns_a_refusal() {
    let ((tx, _rx), (post, _letters)) = (wavequeue::bounded(1), message::bounded(64));
    tx.push(0).unwrap();
    let refusal = |call: &dyn Fn() -> Result<(), Refusal>| call().unwrap_err();
    assert_eq!(refusal(&|| Ok(_ = tx.try_push(1)?)), Refusal::Full);
    assert_eq!(refusal(&|| Ok(_ = tx.try_push_slice(&[1])?)), Refusal::Full);
    assert_eq!(refusal(&|| Ok(_ = tx.try_push_iter(1..3)?)), Refusal::Full);
    assert_eq!(refusal(&|| Ok(_ = post.push(&[0; 100])?)), Refusal::TooLarge);
    tx.close();
    post.close();
    assert_eq!(refusal(&|| Ok(_ = tx.force_push(1)?)), Refusal::Closed);
    assert_eq!(refusal(&|| Ok(_ = post.push(b"late")?)), Refusal::Closed);
}

#[test]
fn an_item_whose_wait_timed_out_is_still_delivered() {
    let (tx, rx) = wavequeue::bounded(1);
    let position = tx.push(7).unwrap();
    assert_eq!(tx.wait_handled_timeout(position, Duration::ZERO), Err(Refusal::TimedOut));
    assert_eq!(rx.try_pop(), Ok(7));
    assert!(tx.is_handled(position));
}
