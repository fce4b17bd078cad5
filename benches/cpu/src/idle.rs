//! What a blocked thread costs.

use rustix::time::{ClockId, clock_gettime};
use std::thread;
use std::time::Duration;
use wavequeue::shm::Segment;
use wavequeue::{Consumer, Producer};

const WAIT: Duration = Duration::from_secs(1);

fn percent_of_a_core((tx, rx): (Producer<u64>, Consumer<u64>)) -> f64 {
    let used = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap();
    let pusher = thread::spawn(move || {
        thread::sleep(WAIT);
        tx.push(7).unwrap();
    });
    let before = used();
    assert_eq!(rx.pop(), Ok(7));
    let share = (used() - before).div_duration_f64(WAIT);
    pusher.join().unwrap();
    100.0 * share
}

pub fn report() {
    let segment = Segment::anonymous(1).unwrap();
    let shared = (segment.producer().unwrap(), segment.consumer().unwrap());
    println!("\n| blocked in `pop` for a second | share of a core |\n|---|--:|");
    for (name, ends) in
        [("bounded", wavequeue::bounded(1)), ("ticketed", wavequeue::ticketed(1)), ("shm", shared)]
    {
        println!("| {name} | {:.3}% |", percent_of_a_core(ends));
    }
}
