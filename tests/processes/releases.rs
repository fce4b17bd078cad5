//! A live segment, shared with processes of an earlier release. Those of the first release sleep with
//! their end locked.
//!
//! `WAVEQUEUE_RELEASE` names that release's build of these tests, which plays the children's roles.

use crate::peer::{CONSUMERS, COUNT, Name, PATIENCE, PRODUCERS, Peer, Role, eventually, holder};
use std::time::Duration;
use std::{env, thread};
use wavequeue::Refusal;
use wavequeue::shm::Segment;

fn old(role: Role, name: &str, input: impl std::os::fd::AsFd) -> Peer {
    let program = env::var_os("WAVEQUEUE_RELEASE").expect("WAVEQUEUE_RELEASE is not set");
    Peer::start_program(program.into(), role, name, input)
}

/// We sleep for every item, and so would wait out a round for each wakeup that was lost.
#[test]
#[ignore = "needs an earlier release: see .ci/processes.sh"]
fn each_wakes_the_other() {
    let name = Name::new();
    let (requests, replies) = (Segment::create(&name, 1).unwrap(), Segment::anonymous(1).unwrap());
    let (mut tx, mut rx) = (requests.producer().unwrap(), replies.consumer().unwrap());
    tx.set_spin(Duration::ZERO);
    rx.set_spin(Duration::ZERO);
    let servers = [(); 2].map(|()| old(Role::Double, &name, &replies));
    let client = thread::spawn(move || {
        for item in 0..1000u64 {
            // Long enough for the servers to fall asleep.
            thread::sleep(Duration::from_micros(300));
            tx.wait_handled(tx.push(item).unwrap()).unwrap();
            assert_eq!(rx.pop(), Ok(2 * item));
        }
        tx.close();
    });
    eventually(|| client.is_finished());
    client.join().unwrap();
    servers.into_iter().for_each(Peer::finish);
}

#[test]
#[ignore = "needs an earlier release: see .ci/processes.sh"]
fn both_share_one_end() {
    let name = Name::new();
    let segment = Segment::<u64>::create(&name, 3).unwrap();
    let rx = segment.consumer().unwrap();
    let ours = [(); 2].map(|()| Peer::start(Role::Count, &name));
    let theirs = [(); 2].map(|()| old(Role::Count, &name, &segment));
    let mut counts = vec![0; COUNT as usize];
    (0..4 * COUNT).for_each(|_| counts[rx.pop_timeout(PATIENCE).unwrap() as usize] += 1);
    assert!(counts.iter().all(|&count| count == 4));
    ours.into_iter().chain(theirs).for_each(Peer::finish);
}

#[test]
#[ignore = "needs an earlier release: see .ci/processes.sh"]
fn we_get_past_their_dead_sleeper_and_they_see_our_close() {
    let name = Name::new();
    let segment = Segment::<u64>::create(&name, 1).unwrap();
    let (tx, rx) = (segment.producer().unwrap(), segment.consumer().unwrap());
    let sleeper = old(Role::Pop, &name, &segment);
    eventually(|| holder(&segment, CONSUMERS) != 0);
    assert_eq!(rx.try_pop(), Err(Refusal::Empty));
    sleeper.kill();
    tx.push(7).unwrap();
    assert_eq!(rx.pop(), Ok(7));

    let server = old(Role::Double, &name, Segment::<u64>::anonymous(1).unwrap());
    eventually(|| holder(&segment, CONSUMERS) != 0);
    tx.close();
    server.finish();
    assert_eq!([PRODUCERS, CONSUMERS].map(|end| holder(&segment, end)), [0, 0]);
}

#[test]
#[ignore = "needs an earlier release: see .ci/processes.sh"]
fn random_kills_of_both_lose_nothing() {
    let mut rng = fastrand::Rng::with_seed(2);
    crate::kills::kill_at_random(|role, name, file| match rng.bool() {
        true => old(role, name, file),
        false => Peer::start_with(role, name, file),
    });
}
