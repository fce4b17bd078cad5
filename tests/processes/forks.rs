//! Handles, guards and selects that a child inherits through `fork`.

use crate::peer::{CONSUMERS, PATIENCE, SEVERAL_ROUNDS, eventually, fork, holder, promptly};
use crate::peer::{file_of, stay, word_at};
use std::io::{Read, Write, pipe};
use std::os::unix::fs::FileExt;
use std::thread;
use std::time::Duration;
use wavequeue::shm::{Error, MessageSegment, Segment, StreamSegment};
use wavequeue::{Consumer, Producer, Refusal, Select};

fn queue(capacity: usize) -> (Segment<u64>, Producer<u64>, Consumer<u64>) {
    let segment = Segment::anonymous(capacity).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    (segment, tx, rx)
}

#[test]
fn a_worker_killed_on_an_inherited_handle_holds_up_nobody() {
    let (segment, tx, rx) = queue(4);
    tx.push_slice(&[1, 2]).unwrap();
    let worker = fork(|| stay(rx.read(2).unwrap()));
    eventually(|| holder(&segment, CONSUMERS) != 0);
    assert_eq!(rx.pop_timeout(SEVERAL_ROUNDS), Err(Refusal::TimedOut));
    drop(worker);
    assert_eq!(promptly(|| rx.pop()), Ok(1));
}

/// All the workers find the same dead holder at once.
#[test]
fn workers_that_evict_together_get_each_item_once() {
    for _ in 0..5 {
        let ((segment, tx, rx), (_, results, collected)) = (queue(2000), queue(4000));
        tx.push_iter(0..2000).unwrap();
        tx.close();
        let doomed = fork(|| stay(rx.read(7).unwrap()));
        eventually(|| holder(&segment, CONSUMERS) != 0);
        let work = || {
            while let Ok(batch) = rx.read(3) {
                results.push_iter(batch.iter().copied()).unwrap();
            }
        };
        let workers = [(); 4].map(|()| fork(work));
        drop(doomed);
        workers.into_iter().for_each(|worker| worker.finish());
        assert!(collected.try_iter().eq(0..2000));
    }
}

#[test]
fn a_child_that_never_uses_a_handle_does_not_hide_its_parents_death() {
    let segment = Segment::<u64>::anonymous(4).unwrap();
    let (rx, (mut reader, mut writer)) = (segment.consumer().unwrap(), pipe().unwrap());
    let parent = fork(|| {
        let tx = segment.producer().unwrap();
        let child = fork(|| _ = reader.read(&mut [0]));
        tx.push(1).unwrap();
        stay(child)
    });
    assert_eq!((rx.pop(), rx.is_deserted()), (Ok(1), false));
    drop(parent);
    promptly(|| eventually(|| rx.is_deserted()));
    writer.write_all(&[0]).unwrap();
}

#[test]
fn every_way_to_wait_takes_a_seat() {
    let waits: [fn(&Consumer<u64>); 3] = [
        |rx| _ = rx.pop(),
        |rx| _ = rx.try_pop(),
        |rx| {
            let mut select = Select::new();
            select.consumer(rx);
            _ = select.ready();
        },
    ];
    for wait in waits {
        let (_segment, tx, rx) = queue(4);
        let _child = fork(|| {
            wait(&rx);
            stay(())
        });
        drop(rx);
        thread::sleep(Duration::from_millis(100));
        eventually(|| !tx.is_deserted());
    }
}

#[test]
fn a_guard_stays_its_parents() {
    let (segment, tx, rx) = queue(4);
    tx.push(1).unwrap();
    let mut guards = Some((rx.read(1).unwrap(), tx.write(1).unwrap()));
    guards.as_mut().unwrap().1.push(2).unwrap();
    fork(|| {
        let (batch, mut draft) = guards.take().unwrap();
        drop(batch);
        draft.truncate(0);
        assert_eq!((draft.push(3).unwrap_err().refusal(), draft.fill([3])), (Refusal::NoSeat, 0));
        assert_eq!(draft.commit().unwrap_err().refusal(), Refusal::NoSeat);
    })
    .finish();
    assert!(holder(&segment, CONSUMERS) != 0 && rx.len() == 1);
    let (batch, draft) = guards.unwrap();
    drop(batch);
    draft.commit().unwrap();
    assert!(rx.try_iter().eq([2]));
}

#[test]
fn a_select_that_has_slept_works_in_the_child() {
    let segment = MessageSegment::anonymous(64).unwrap();
    let (tx, rx, mut select) =
        (segment.producer().unwrap(), segment.consumer().unwrap(), Select::new());
    select.consumer(&rx);
    assert_eq!(select.ready_timeout(Duration::from_millis(20)), Err(Refusal::TimedOut));
    let _child = fork(move || {
        assert_eq!(select.ready(), Ok(0));
        assert_eq!(*rx.read().unwrap(), *b"late");
        drop((select, rx));
        stay(())
    });
    thread::sleep(Duration::from_millis(50));
    tx.push(b"late").unwrap();
    tx.quiet_timeout(PATIENCE).unwrap();
    promptly(|| eventually(|| tx.is_deserted()));
}

#[test]
fn a_child_that_cannot_take_a_seat_gets_its_item_back() {
    let (segment, tx, rx) = queue(4);
    fork(|| {
        // SAFETY: a plain system call, which affects only this child.
        unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
        let error = tx.push(7).unwrap_err();
        assert_eq!((error.refusal(), error.into_inner()), (Refusal::NoSeat, 7));
        assert_eq!(rx.pop(), Err(Refusal::NoSeat));
        assert!(segment.producer().unwrap_err().to_string().contains("Too many open files"));
    })
    .finish();
    assert!(rx.is_empty());
}

#[test]
fn a_seat_can_be_taken_after_the_main_thread_has_exited() {
    let (segment, _tx, rx) = queue(4);
    let _child = fork(|| {
        thread::spawn(move || {
            eventually(|| std::fs::read_link("/proc/self/exe").is_err());
            segment.producer().unwrap().push(7).unwrap();
        });
        // SAFETY: it ends this thread alone, whose stack the other does not use.
        unsafe { libc::syscall(libc::SYS_exit, 0) };
    });
    assert_eq!(rx.pop_timeout(PATIENCE), Ok(7));
}

/// A process whose root is an empty folder finds what one under a foreign `/proc` does.
#[test]
fn a_missing_proc_is_named() {
    let (segment, root) = (Segment::<u64>::anonymous(4).unwrap(), tempfile::tempdir().unwrap());
    fork(|| {
        // SAFETY: a plain system call. It lets a child that is not root change its own root.
        unsafe { libc::unshare(libc::CLONE_NEWUSER) };
        std::os::unix::fs::chroot(root.path()).unwrap();
        assert!(matches!(segment.producer(), Err(Error::NoProc)));
    })
    .finish();
}

/// Each end sleeps again and again.
fn exchange((mut tx, mut rx): (Producer<u64>, Consumer<u64>), count: u64) {
    tx.set_spin(Duration::ZERO);
    rx.set_spin(Duration::ZERO);
    thread::scope(|s| {
        s.spawn(|| (0..count).for_each(|item| _ = tx.push(item).unwrap()));
        assert!(rx.iter().take(count as usize).eq(0..count));
    });
}

#[test]
fn a_child_waits_for_none_of_its_parents_threads() {
    let segment = Segment::<u64>::anonymous(1).unwrap();
    let (tx, rx) = wavequeue::bounded::<u64>(1);
    let (consumer, producer) = (segment.consumer().unwrap(), segment.producer().unwrap());
    let closer = tx.clone();
    thread::spawn(move || while tx.push(1).is_ok() {});
    thread::spawn(move || rx.iter().count());
    // This thread is at the front of the segment's line in every child.
    thread::spawn(move || producer.wait_handled(wavequeue::Position::new(1)));
    eventually(|| word_at(&segment, CONSUMERS) & 1 << 13 != 0);
    fork(|| {
        let tx = segment.producer().unwrap();
        let position = tx.push(7).unwrap();
        thread::spawn(move || (thread::sleep(Duration::from_millis(20)), consumer.pop()));
        tx.wait_handled(position).unwrap();
    })
    .finish();
    for make in [wavequeue::bounded, wavequeue::ticketed].repeat(100) {
        fork(|| exchange(make(1), 20)).finish();
    }
    closer.close();
}

/// The stream's one item is written as a kernel would write it.
#[test]
fn a_streams_consumer_is_the_childs_only_once_it_reads() {
    let segment = StreamSegment::<u64>::anonymous(128).unwrap();
    let (mut rx, [cursor, aborted]) = (segment.consumer().ok(), [256, 264]);
    file_of(&segment).write_all_at(&7u64.to_ne_bytes(), 1024).unwrap();
    file_of(&segment).write_all_at(&1u32.to_ne_bytes(), 512).unwrap();

    let mut batch = rx.as_mut().unwrap().try_read(1).ok();
    fork(|| drop(batch.take())).finish();
    batch.unwrap().truncate(0);
    fork(|| drop(rx.take())).finish();
    assert_eq!([cursor, aborted].map(|offset| word_at(&segment, offset)), [0, 0]);

    fork(|| assert_eq!(rx.take().unwrap().try_pop(), Ok(7))).finish();
    assert_eq!([cursor, aborted].map(|offset| word_at(&segment, offset)), [1, 1]);
}
