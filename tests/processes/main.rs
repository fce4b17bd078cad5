//! Queues between real processes. Each child is this binary again, playing a role.

#![cfg(not(any(loom, wavequeue_shuttle)))]

mod corruption;
mod deaths;
mod descriptors;
mod forks;
mod format;
mod kills;
mod limits;
mod memory;
mod messages;
mod peer;
mod releases;
mod segments;
mod soundness;
mod stalls;
mod tasks;

use peer::{Name, Peer, Role};
use wavequeue::shm::Segment;

/// Also the way in for every child: see [`Peer::start`].
#[test]
fn a_child_shares_the_queue() {
    peer::play_if_child();
    let name = Name::new();
    let rx = Segment::<u64>::create(&name, 10).unwrap().consumer().unwrap();
    let child = Peer::start(Role::Count, &name);
    for expected in 0..peer::COUNT {
        assert_eq!(rx.pop_timeout(peer::PATIENCE), Ok(expected));
    }
    child.finish();
}
