//! Making, opening and removing segments, and what lasts between attachments.

use crate::peer::{COUNT, Name, PATIENCE, PRODUCERS, Peer, Role};
use crate::peer::{eventually, file_of, fork, promptly, word_at};
use rustix::fs::{FlockOperation, flock};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, symlink};
use std::thread;
use std::time::Duration;
use wavequeue::shm::{self, Error, Segment};
use wavequeue::{CapacityError, Refusal};

#[test]
fn items_stay_while_nobody_is_attached_and_only_close_ends_the_queue() {
    let name = Name::new();
    drop(Segment::<u64>::create(&name, COUNT as usize + 1).unwrap().consumer().unwrap());
    Peer::start(Role::Count, &name).finish();
    let open = || Segment::<u64>::open(&name).unwrap();
    assert_eq!(open().capacity(), COUNT as usize + 1);
    assert_eq!(open().producer().unwrap().try_push(COUNT).unwrap().get(), COUNT + 1);
    assert_eq!(open().consumer().unwrap().try_pop(), Ok(0));
    open().producer().unwrap().close();
    assert_eq!(open().producer().unwrap().push(0).unwrap_err().refusal(), Refusal::Closed);
    assert!(open().consumer().unwrap().into_iter().eq(1..=COUNT));
}

#[test]
fn many_producers_and_consumers_deliver_each_item_once() {
    let name = Name::new();
    let requests = Segment::<u64>::create(&name, 16).unwrap();
    let replies = Segment::<u64>::anonymous(16).unwrap();
    let doublers = [(); 3].map(|()| Peer::start_with(Role::Double, &name, &replies));
    let counters = [(); 3].map(|()| Peer::start(Role::Count, &name));
    let rx = replies.consumer().unwrap();
    let mut seen: Vec<_> = (0..3 * COUNT).map(|_| rx.pop_timeout(PATIENCE).unwrap()).collect();
    seen.sort_unstable();
    assert!(seen.into_iter().eq((0..3 * COUNT).map(|index| index / 3 * 2)));
    counters.into_iter().for_each(Peer::finish);
    requests.producer().unwrap().close();
    doublers.into_iter().for_each(Peer::finish);
    assert_eq!(rx.try_pop(), Err(Refusal::Empty));
}

/// If the futex woke nobody, each of these trips would wait out a round of 100 ms.
#[test]
fn a_sleeper_is_woken_from_another_process() {
    let name = Name::new();
    let requests = Segment::<u64>::create(&name, 1).unwrap();
    let replies = Segment::<u64>::anonymous(1).unwrap();
    let _doubler = Peer::start_with(Role::Double, &name, &replies);
    let (tx, rx) = (requests.producer().unwrap(), replies.consumer().unwrap());
    let is_watched = || word_at(&requests, PRODUCERS) >> 13 & 1 == 1;
    let start = std::time::Instant::now();
    for item in 0..100 {
        eventually(is_watched);
        tx.push(item).unwrap();
        assert_eq!(rx.pop_timeout(PATIENCE), Ok(2 * item));
    }
    assert!(start.elapsed().as_secs() < 5);
}

#[test]
fn an_anonymous_segment_passes_by_descriptor_and_cannot_shrink() {
    let segment = Segment::<u64>::anonymous(100).unwrap();
    assert!(file_of(&segment).set_len(0).is_err());
    let child = Peer::start_with(Role::CountByDescriptor, "", &segment);
    let rx = segment.consumer().unwrap();
    drop(segment);
    assert!((0..COUNT).all(|expected| rx.pop_timeout(PATIENCE) == Ok(expected)));
    child.finish();
}

#[test]
fn a_name_is_created_once_and_can_be_used_again_after_removal() {
    let name = Name::new();
    assert!(matches!(Segment::<u8>::open(&name), Err(Error::NotFound(_))));
    let first = Segment::<u8>::create(&name, 4).unwrap();
    first.producer().unwrap().push(1).unwrap();
    let slashed = format!("/{}", &*name);
    assert!(matches!(Segment::<u8>::create(&slashed, 8), Err(Error::Exists(_))));
    assert_eq!(Segment::<u8>::open(&slashed).unwrap().capacity(), 4);

    shm::remove(&name).unwrap();
    assert!(matches!(shm::remove(&name), Err(Error::NotFound(_))));
    assert!(Segment::<u8>::create(&name, 8).unwrap().consumer().unwrap().is_empty());
    assert_eq!(first.consumer().unwrap().try_pop(), Ok(1));
}

#[test]
fn bad_names_are_refused() {
    for name in ["", "/", "//a", ".", "..", "a/b", "a\0b", &"a".repeat(255)] {
        assert!(matches!(Segment::<u8>::create(name, 1), Err(Error::BadName(_))), "{name}");
        assert!(matches!(Segment::<u8>::open(name), Err(Error::BadName(_))), "{name}");
        assert!(matches!(shm::remove(name), Err(Error::BadName(_))), "{name}");
    }
}

#[test]
fn the_longest_name_works() {
    let name = format!("{:-<254}", format!("wavequeue-longest-{}", std::process::id()));
    Segment::<u8>::create(&name, 1).unwrap();
    let opened = Segment::<u8>::open(&name);
    shm::remove(&name).unwrap();
    assert_eq!(opened.unwrap().capacity(), 1);
}

#[test]
fn a_link_is_not_followed() {
    let (name, link) = (Name::new(), Name::new());
    Segment::<u8>::create(&name, 1).unwrap();
    symlink(name.path(), link.path()).unwrap();
    assert!(matches!(Segment::<u8>::open(&link), Err(Error::System { .. })));
}

#[test]
fn a_segment_is_private_unless_asked_otherwise() {
    let (private, public) = (Name::new(), Name::new());
    Segment::<u8>::create(&private, 1).unwrap();
    Segment::<u8>::create_with_mode(&public, 1, 0o666).unwrap();
    let mode = |name: &Name| fs::metadata(name.path()).unwrap().mode() & 0o7777;
    assert_eq!((mode(&private), mode(&public)), (0o600, 0o666));
}

#[test]
fn every_page_is_allocated_at_creation() {
    let name = Name::new();
    Segment::<u8>::create(&name, 1 << 20).unwrap();
    let file = fs::metadata(name.path()).unwrap();
    assert!(file.blocks() * 512 >= file.len());
}

#[test]
#[cfg(target_pointer_width = "64")]
fn more_than_dev_shm_holds_is_refused_and_leaves_no_name() {
    let shm = rustix::fs::statvfs("/dev/shm").unwrap();
    assert_ne!(shm.f_blocks, 0, "/dev/shm has no limit to exceed");
    let (name, too_much) = (Name::new(), (shm.f_blocks * shm.f_frsize) as usize + (1 << 20));
    assert!(matches!(Segment::<u8>::create(&name, too_much), Err(Error::NoSpace(_))));
    assert!(!fs::exists(name.path()).unwrap());
    assert!(matches!(Segment::<u64>::anonymous(1 << 46), Err(Error::NoSpace(_))));
}

#[test]
fn an_error_converts_to_an_io_error_of_its_kind() {
    fn open(name: &str) -> std::io::Result<Segment<u64>> {
        Ok(Segment::open(name)?)
    }
    let name = Name::new();
    let error = open(&name).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::NotFound);
    assert!(matches!(error.downcast(), Ok(Error::NotFound(_))));
    Segment::<u8>::create(&name, 1).unwrap();
    assert_eq!(open(&name).unwrap_err().kind(), std::io::ErrorKind::InvalidData);
}

#[test]
fn impossible_capacities_are_refused() {
    let name = Name::new();
    let create = |capacity| Segment::<u64>::create(&name, capacity);
    assert!(matches!(create(0), Err(Error::Capacity(CapacityError::Zero))));
    assert!(matches!(create(usize::MAX), Err(Error::Capacity(CapacityError::TooLarge(_)))));
    assert!(!fs::exists(name.path()).unwrap());
}

#[test]
fn zero_sized_items_are_counted() {
    let tx = Segment::<()>::anonymous(256).unwrap().producer().unwrap();
    assert_eq!(tx.try_push_slice(&[(); 300]).unwrap_err().pushed(), 256);
}

#[test]
fn an_open_that_races_creation_never_gets_half_a_queue() {
    for _ in 0..100 {
        let name = Name::new();
        thread::scope(|s| {
            s.spawn(|| Segment::<u64>::create(&name, 1 << 15).unwrap().producer().unwrap().push(7));
            let segment = loop {
                match Segment::<u64>::open(&name) {
                    Err(Error::NotFound(_) | Error::Unfinished) => thread::yield_now(),
                    opened => break opened.unwrap(),
                }
            };
            assert_eq!(segment.capacity(), 1 << 15);
            assert_eq!(segment.consumer().unwrap().pop_timeout(PATIENCE), Ok(7));
        });
    }
}

#[test]
fn what_a_dead_creator_left_is_refused() {
    for len in [0, 4096] {
        let name = Name::new();
        File::create_new(name.path()).unwrap().set_len(len).unwrap();
        assert!(matches!(promptly(|| Segment::<u64>::open(&name)), Err(Error::Unfinished)));
    }
}

#[test]
fn racers_all_get_one_segment_from_open_or_create() {
    for _ in 0..20 {
        let name = Name::new();
        let join = || Segment::<u64>::open_or_create(&name, 1 << 16).unwrap();
        let racers = [(); 4].map(|()| fork(|| _ = join().producer().unwrap().push(7).unwrap()));
        let rx = join().consumer().unwrap();
        racers.into_iter().for_each(|racer| racer.finish());
        assert_eq!(rx.try_iter().collect::<Vec<_>>(), [7; 4]);
        assert_eq!(Segment::<u64>::open_or_create(&name, 1).unwrap().capacity(), 1 << 16);
        assert!(matches!(Segment::<u32>::open_or_create(&name, 1), Err(Error::ItemSize { .. })));
    }
}

#[test]
fn open_or_create_waits_for_a_slow_creator_and_not_for_a_dead_one() {
    let (name, model) = (Name::new(), Name::new());
    let unfinished = File::create_new(name.path()).unwrap();
    assert!(matches!(Segment::<u64>::open_or_create(&name, 4), Err(Error::Unfinished)));

    // A creator holds this lock.
    let _creator = Segment::<u64>::create(&model, 9).unwrap();
    assert!(
        flock(File::open(model.path()).unwrap(), FlockOperation::NonBlockingLockShared).is_err()
    );
    flock(&unfinished, FlockOperation::LockExclusive).unwrap();
    thread::scope(|scope| {
        let opener = scope.spawn(|| Segment::<u64>::open_or_create(&name, 4));
        thread::sleep(Duration::from_millis(800));
        assert!(!opener.is_finished());
        (&unfinished).write_all(&fs::read(model.path()).unwrap()).unwrap();
        assert_eq!(opener.join().unwrap().unwrap().capacity(), 9);
    });
}
