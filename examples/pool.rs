//! Three waves, with a thread for each lane, share a pool of two buffers.

use wavequeue::Pool;
use wavequeue::wave::{Width, Workgroup};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let width = Width::new(4)?;
    let mut pool = Pool::new(2, width)?;
    for _ in 0..pool.capacity() {
        pool.fill(vec![0u32; width.get()])?;
    }

    let (pool, lanes) = (&pool, Workgroup::new(12, width)?);
    std::thread::scope(|s| {
        for mut lane in lanes {
            s.spawn(move || {
                let (wave, id) = (lane.wave(), lane.id());
                let active = lane.ballot(lane.wave_mask(), id != 1);
                if active.contains(id) {
                    // The leader takes a base and broadcasts it. The last lease gives it back.
                    let mut cell = pool.take_lane(&mut lane, active).expect("the wave fits");
                    *cell += 1;
                    println!("wave {wave}, lane {id}: cell {}, use {}", cell.index(), *cell);
                }
            });
        }
    });
    println!("{} of {} buffers are back", pool.available(), pool.capacity());
    Ok(())
}
