//! One wave's even lanes go through the queue with one reservation.

use wavequeue::Mask;

fn main() {
    let (tx, rx) = wavequeue::bounded(256);
    let producer = std::thread::spawn(move || {
        let lanes: Vec<u32> = (0..64).collect();
        let even = Mask::ballot(&lanes, |value| value % 2 == 0);
        tx.push_wave(even, &lanes).expect("the consumer is there");
    });
    let sum: u32 = rx.iter().sum(); // ends when the last producer is dropped
    producer.join().unwrap();
    println!("the even lanes add up to {sum}");
}
