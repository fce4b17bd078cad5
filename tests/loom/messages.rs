//! Messages. Loom watches every word of the array, the overhang too.

use crate::harness::Depth::{ByValue, Unbounded};
use crate::harness::{call, check, spawn, spawn_on};
use std::mem::forget;
use std::rc::Rc;
use wavequeue::message::{self, Consumer};
use wavequeue::shm::{MessageSegment, Segment};
use wavequeue::{Mask, Refusal};

fn read(rx: &Consumer) -> Option<Vec<u8>> {
    call(|| rx.read().ok().map(|message| message.to_vec()))
}

/// Four words. The second message runs into the overhang, and the third takes the first one's slots.
#[test]
fn frames_wrap_while_they_are_read() {
    let sent = [vec![1; 16], vec![2; 9], vec![3; 1]];
    check("", ByValue, [sent.clone().map(Some)], move || {
        let (queue, sent) = (Rc::new(message::bounded(32)), sent.clone());
        queue.0.push(&sent[0]).unwrap();
        let consumer = spawn_on(&queue, |queue| [(); 2].map(|()| read(&queue.1)));
        sent[1..].iter().for_each(|message| _ = call(|| queue.0.push(message).unwrap()));
        let [first, second] = consumer.join();
        [first, second, read(&queue.1)]
    });
}

#[test]
fn a_wave_and_a_draft_are_not_mixed() {
    let expected = [vec![vec![1], vec![], vec![3; 8]], vec![vec![3; 8], vec![1], vec![]]];
    check("", ByValue, expected, || {
        let queue = Rc::new(message::bounded(32));
        spawn_on(&queue, |queue| queue.0.push_wave(Mask::first(2), &[&[1][..], &[]]).unwrap());
        let draft = spawn_on(&queue, |queue| {
            let mut draft = queue.0.write(8).unwrap();
            draft.fill(3);
            draft.commit().unwrap();
        });
        let got: Vec<_> = (0..3).map(|_| read(&queue.1).unwrap()).collect();
        draft.join();
        got
    });
}

#[test]
fn a_commit_races_a_close() {
    check("", Unbounded, [(None, Some(vec![7; 3])), (Some(vec![7; 3]), None)], || {
        let queue = Rc::new(message::bounded(16));
        let mut draft = queue.0.write(3).unwrap();
        draft.fill(7);
        let consumer = spawn_on(&queue, |queue| (queue.1.close(), read(&queue.1)).1);
        (draft.commit().err().map(|error| error.into_inner()), consumer.join())
    });
}

#[test]
fn a_dead_senders_draft_is_never_seen_and_its_room_is_free() {
    check("", Unbounded, [Some(vec![2; 16])], || {
        let segment = MessageSegment::anonymous(32).unwrap();
        // SAFETY: a model has no other writer.
        let segment = unsafe { segment.trust_peers() };
        let [doomed, successor] = [(); 2].map(|()| segment.producer().unwrap());
        let rx = segment.consumer().unwrap();
        let mut draft = doomed.write(16).unwrap();
        draft.fill(1);
        forget(draft);
        let sender = spawn(move || (successor.push(&[2; 16]).unwrap(), successor));
        drop(doomed);
        (read(&rx), sender.join()).0
    });
}

#[test]
fn a_dead_readers_message_goes_whole_to_one_survivor() {
    check("", ByValue, [[Some(vec![1; 9]), None], [None, Some(vec![1; 9])]], || {
        let segment = MessageSegment::anonymous(32).unwrap();
        let tx = segment.producer().unwrap();
        let [doomed, first, second] = [(); 3].map(|()| segment.consumer().unwrap());
        tx.push(&[1; 9]).unwrap();
        tx.close();
        forget(doomed.read().unwrap());
        drop(doomed);
        let other = spawn(move || (read(&second), second));
        [read(&first), other.join().0]
    });
}

#[test]
fn a_wave_gets_the_last_item_before_deserted() {
    check("", Unbounded, [[Ok(1), Err(true)]], || {
        let segment = Segment::<u64>::anonymous(2).unwrap().fail_when_deserted();
        let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
        let producer = spawn(move || tx.push(7).unwrap());
        let pop = |()| rx.pop_wave(Mask::first(2), &mut [0; 2]).map(Mask::count);
        let got = [(); 2].map(pop).map(|got| got.map_err(|refusal| refusal == Refusal::Deserted));
        producer.join();
        got
    });
}
