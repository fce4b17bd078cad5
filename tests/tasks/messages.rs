//! Futures and selects on queues of messages.

use crate::{MOMENT, PATIENCE, block_on, pending};
use std::task::Poll;
use std::thread;
use wavequeue::message::{self, Consumer, Producer};
use wavequeue::{Refusal, Select};

pub fn queues(bytes: usize) -> Vec<(Producer, Consumer)> {
    #[cfg(feature = "shm")]
    let segment = wavequeue::shm::MessageSegment::anonymous(bytes).unwrap();
    vec![
        message::bounded(bytes),
        #[cfg(feature = "shm")]
        (segment.producer().unwrap(), segment.consumer().unwrap()),
    ]
}

#[test]
fn futures_carry_every_length() {
    for (tx, rx) in queues(64) {
        let send = async {
            for len in (0..=32).cycle().take(300) {
                tx.push_async(&vec![1; len]).await.unwrap();
                let mut draft = tx.write_async(len).await.unwrap();
                draft.fill(2);
                let position = draft.commit().unwrap();
                if len == 32 {
                    tx.wait_handled_async(position).await.unwrap();
                }
            }
        };
        thread::scope(|s| {
            s.spawn(|| block_on(send));
            for len in (0..=32).cycle().take(300) {
                for byte in [1, 2] {
                    assert_eq!(*block_on(rx.read_async()).unwrap(), vec![byte; len]);
                }
            }
        });
    }
}

#[test]
fn a_push_is_woken_only_when_all_of_it_fits() {
    for (tx, rx) in queues(64) {
        (0..4).for_each(|_| _ = tx.push(&[0; 8]).unwrap());
        let (task, mut push) = pending(tx.push_async(&[1; 16]));
        drop(rx.read());
        thread::sleep(MOMENT);
        assert!(!task.is_woken());
        drop(rx.read());
        task.await_wakeup();
        assert!(matches!(task.poll(push.as_mut()), Poll::Ready(Ok(_))));
    }
}

#[test]
fn dropped_futures_lose_nothing_and_hold_nothing() {
    for (tx, rx) in queues(64) {
        let (task, read) = pending(rx.read_async());
        tx.push(&[1; 32]).unwrap();
        task.await_wakeup();
        drop((read, pending(tx.write_async(32))));
        tx.try_push(&[2; 16]).unwrap();
        assert_eq!(*rx.try_read().unwrap(), [1; 32]);
        assert_eq!(*rx.try_read().unwrap(), [2; 16]);
    }
}

#[test]
fn a_select_waits_for_a_message_and_for_the_room_that_was_refused() {
    for (tx, rx) in queues(64) {
        let mut select = Select::new();
        let [reader, writer] = [select.consumer(&rx), select.producer(&tx)];
        assert_eq!([select.try_ready(), select.try_ready()], [Ok(writer); 2]);
        (0..3).for_each(|_| _ = tx.push(&[0; 8]).unwrap());
        assert_eq!(tx.try_push(&[1; 32]), Err(Refusal::Full.into()));
        assert_eq!([select.try_ready(), select.try_ready()], [Ok(reader); 2]);

        select.remove(reader);
        drop(rx.read());
        assert_eq!(select.ready_timeout(MOMENT), Err(Refusal::TimedOut));
        thread::scope(|s| {
            s.spawn(|| (thread::sleep(MOMENT), drop(rx.read())));
            assert_eq!(select.ready_timeout(PATIENCE), Ok(writer));
        });
        tx.try_push(&[1; 32]).unwrap();
    }
}

#[test]
fn waves_batches_and_quiet_can_be_awaited() {
    for (tx, rx) in queues(64) {
        let (task, read) = pending(rx.read_batch_async(9));
        block_on(tx.push_wave_async(wavequeue::Mask::from_bits(0b101), &["a", "b", "c"])).unwrap();
        let (quiet_task, quiet) = pending(tx.quiet_async());
        task.await_wakeup();
        assert!(block_on(read).unwrap().iter().eq([b"a", b"c"]));
        quiet_task.await_wakeup();
        assert_eq!(block_on(quiet), Ok(()));
    }
}

#[cfg(feature = "stream")]
#[test]
fn a_consumer_of_messages_is_a_stream() {
    use futures_core::Stream;
    for (tx, mut rx) in queues(64) {
        let producer =
            thread::spawn(move || ((0..32).for_each(|len| _ = tx.push(&vec![7; len])), tx.close()));
        let next =
            || block_on(std::future::poll_fn(|cx| std::pin::Pin::new(&mut rx).poll_next(cx)));
        assert!(std::iter::from_fn(next).eq((0..32).map(|len| vec![7; len])));
        producer.join().unwrap();
    }
}

#[test]
fn sleeping_selects_follow_the_size_that_was_refused_last() {
    for (tx, rx) in queues(64) {
        let mut selects = [Select::new(), Select::new()];
        selects.iter_mut().for_each(|select| _ = select.producer(&tx));
        (0..4).for_each(|_| _ = tx.push(&[0; 8]).unwrap());
        assert_eq!(tx.try_push(&[1; 32]), Err(Refusal::Full.into()));
        let sleepers = selects.each_mut().map(|select| pending(select.ready_async()));
        assert_eq!(tx.try_push(&[1; 8]), Err(Refusal::Full.into()));
        drop(rx.read());
        for (task, future) in sleepers {
            task.await_wakeup();
            assert_eq!(block_on(future), Ok(0));
        }
    }
}
