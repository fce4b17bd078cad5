//! Which contenders run each workload.

#[cfg(feature = "dpdk")]
use crate::dpdk::RteRing;
use crate::idle::{crowded_timeout, empty_poll, paced, timeouts};
use crate::in_place::in_place;
use crate::messages::{one_way, request_reply};
use crate::order::{Lent, passed};
use crate::our_messages::{Copied, InPlace};
use crate::ours::{self, Bounded, Shared, Ticketed};
use crate::pools::{FairPool, MutexPool, lease};
use crate::processes::{between, round_trip_between};
use crate::queues::{Array, BulkMutex, Channel, Kanal, Rtrb, Std};
use crate::selects::{Crossbeam, select_round_trip};
use crate::shapes::{busy_round_trip, half_masks, push_then_pop, round_trip, round_trip_p99};
use crate::shapes::{stream, stream_through};
use crate::shaq::{ShaqMpmc, ShaqSpsc};
use crate::socket::{Blocking, Polled};
use crate::table::{Contender, Shape, Size, Unit};
use crate::tasks::{AsyncChannel, Flume, Tokio, awaited, crowded};
use std::time::Duration;

/// `contenders!(workload [arguments]: "name" Ours; "name" Peer, "name" Peer: retried, ...)`. Ours also
/// runs as it was at the baseline, if there is one. So does "ticketed". To leave those out, write a comma
/// for the semicolon.
macro_rules! contenders {
    ($workload:ident $arguments:tt: $first:literal $ours:ident; "ticketed" Ticketed, $($peers:tt)*) => {
        contenders!($workload $arguments: $first ours::$ours,
            #[cfg(baseline)] "baseline" crate::baseline::ours::$ours, "ticketed" Ticketed,
            #[cfg(baseline)] "baseline, ticketed" crate::baseline::ours::Ticketed, $($peers)*)
    };
    ($workload:ident $arguments:tt: $first:literal $ours:ident; $($peers:tt)*) => {
        contenders!($workload $arguments: $first ours::$ours,
            #[cfg(baseline)] "baseline" crate::baseline::ours::$ours, $($peers)*)
    };
    ($workload:ident $arguments:tt: $($(#[$cfg:meta])? $name:literal $contender:ty $(: $mark:ident)?),*) => {
        vec![$($(#[$cfg])? Contender::new($name, contenders!(@of $workload $arguments $contender))$(.$mark())?),*]
    };
    (@of $workload:ident [$($argument:tt)*] $contender:ty) => {
        $workload::<$contender, $($argument)*>
    };
}

/// The contenders for messages, one in a call.
macro_rules! transports {
    ($workload:ident $arguments:tt) => {
        contenders!($workload $arguments: "in place" InPlace,
            #[cfg(baseline)] "baseline" crate::baseline::our_messages::InPlace, "private copy" Copied,
            "shaq mpmc" ShaqMpmc: retried, "shaq spsc" ShaqSpsc: retried,
            #[cfg(feature = "iceoryx2")] "iceoryx2" crate::iceoryx::Iceoryx: retried,
            "Unix socket" Blocking, "Unix socket, polled" Polled: retried)
    };
}

/// The same for 64 in a call, which iceoryx2 cannot do.
macro_rules! wave_transports {
    ($workload:ident $arguments:tt) => {
        contenders!($workload $arguments: "in place" InPlace,
            #[cfg(baseline)] "baseline" crate::baseline::our_messages::InPlace, "private copy" Copied,
            "shaq mpmc" ShaqMpmc: retried, "shaq spsc" ShaqSpsc: retried,
            "Unix socket" Blocking, "Unix socket, polled" Polled: retried)
    };
}

/// The contenders for a crowd of tasks. A baseline's cost may grow with the crowd, so none is run.
macro_rules! crowd {
    ($tasks:literal) => {
        contenders!(crowded[$tasks]: "bounded" Bounded, "ticketed" Ticketed, "tokio mpsc" Tokio)
    };
}

fn shape(unit: Unit, size: Size) -> impl Fn(&'static str, Vec<Contender>) -> Shape {
    move |name, contenders| Shape { name, unit, size, contenders }
}

fn lasting(millis: u64) -> Size {
    Size::Lasting(Duration::from_millis(millis))
}

fn and(mut contenders: Vec<Contender>, more: Contender) -> Vec<Contender> {
    contenders.push(more);
    contenders
}

#[rustfmt::skip]
pub fn shapes() -> Vec<Shape> {
    let short = shape(Unit::MillionsPerSecond, lasting(60));
    let long = shape(Unit::MillionsPerSecond, lasting(200));
    let trip = shape(Unit::Nanoseconds, lasting(40));
    let busy = shape(Unit::Nanoseconds, lasting(200));
    // These take the median of slices within a run, so a short run will do.
    let flow = shape(Unit::MillionsPerSecond, lasting(8));
    let reply = shape(Unit::Nanoseconds, lasting(3));
    let crowd = shape(Unit::Nanoseconds, Size::Count(1_000_000));
    let order = shape(Unit::InAMillion, Size::Count(500_000));
    let cost = |count| shape(Unit::PercentOfACore, Size::Count(count));
    vec![
        short("1P1C ×64", contenders!(stream[u64, 1, 64]: "bounded" Bounded; "ticketed" Ticketed,
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried,
            "rtrb" Rtrb: retried, "crossbeam-channel" Channel, "kanal" Kanal,
            #[cfg(feature = "dpdk")] "rte_ring" RteRing: retried)),
        short("1P1C ×1", contenders!(stream[u64, 1, 1]: "bounded" Bounded; "ticketed" Ticketed,
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried,
            "rtrb" Rtrb: retried, "crossbeam-channel" Channel, "kanal" Kanal)),
        long("2P2C ×64", contenders!(stream[u64, 2, 64]: "bounded" Bounded; "ticketed" Ticketed,
            "bulk mutex" BulkMutex: retried)),
        long("2P2C ×1", contenders!(stream[u64, 2, 1]: "bounded" Bounded; "ticketed" Ticketed,
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried,
            "crossbeam-channel" Channel, "kanal" Kanal)),
        long("16P16C ×64", contenders!(stream[u64, 16, 64]: "bounded" Bounded; "ticketed" Ticketed,
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried,
            "crossbeam-channel" Channel, "kanal" Kanal)),
        long("16P16C ×1", contenders!(stream[u64, 16, 1]: "bounded" Bounded; "ticketed" Ticketed,
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried,
            "crossbeam-channel" Channel, "kanal" Kanal)),
        long("16P16C, 16 slots", contenders!(stream_through[u64, 16, 1, 16]: "bounded" Bounded;
            "ticketed" Ticketed, "crossbeam-channel" Channel, "kanal" Kanal)),
        short("16 B items ×64", contenders!(stream[[u64; 2], 1, 64]: "bounded" Bounded;
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried, "rtrb" Rtrb: retried)),
        short("256 B items ×64", contenders!(stream[[u64; 32], 1, 64]: "bounded" Bounded;
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried, "rtrb" Rtrb: retried)),
        short("256 B in place ×64", contenders!(in_place[64]: "bounded" Bounded;
            "rtrb" Rtrb: retried)),
        short("256 B in place ×1", contenders!(in_place[1]: "bounded" Bounded;
            "rtrb" Rtrb: retried)),
        short("half-empty masks", contenders!(half_masks[]: "bounded" Bounded;
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried, "rtrb" Rtrb: retried)),
        short("push then pop ×64", contenders!(push_then_pop[64]: "bounded" Bounded;
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried)),
        short("push then pop ×1", contenders!(push_then_pop[1]: "bounded" Bounded;
            "ArrayQueue" Array: retried, "bulk mutex" BulkMutex: retried)),
        short("pool, 2 threads", contenders!(lease[2]: "Pool" Buffers; "mutex and condvar" MutexPool,
            "fair semaphore" FairPool)),
        long("pool, 32 threads", contenders!(lease[32]: "Pool" Buffers; "mutex and condvar" MutexPool,
            "fair semaphore" FairPool)),
        long("two processes ×64", and(contenders!(between[]: "shm" Shared;
            "shaq mpmc" ShaqMpmc: retried, "shaq spsc" ShaqSpsc: retried,
            "Unix socket" Blocking, "Unix socket, polled" Polled: retried),
            Contender::new("bounded, between threads", stream::<Bounded, u64, 1, 64>))),
        long("segment, 16P16C ×1", contenders!(stream[u64, 16, 1]: "shm" Shared; "bounded" Bounded)),
        trip("round trip", contenders!(round_trip[]: "bounded" Bounded; "ticketed" Ticketed,
            "ArrayQueue" Array: retried, "rtrb" Rtrb: retried, "crossbeam-channel" Channel, "kanal" Kanal)),
        trip("p99 round trip", contenders!(round_trip_p99[]: "bounded" Bounded;
            "ArrayQueue" Array: retried, "rtrb" Rtrb: retried, "crossbeam-channel" Channel, "kanal" Kanal)),
        trip("round trip, two processes", contenders!(round_trip_between[false]: "shm" Shared;
            "shaq mpmc" ShaqMpmc: retried, "shaq spsc" ShaqSpsc: retried,
            "Unix socket" Blocking, "Unix socket, polled" Polled: retried)),
        busy("round trip on busy cores", contenders!(busy_round_trip[]: "bounded" Bounded;
            "ticketed" Ticketed, "std's sync_channel" Std, "crossbeam-channel" Channel)),
        busy("round trip on busy cores, two processes", and(
            contenders!(round_trip_between[true]: "shm" Shared; "Unix socket" Blocking),
            Contender::new("std's sync_channel, between threads", busy_round_trip::<Std>))),
        flow("messages, 8 B", transports!(one_way[1, 1, 4096])),
        flow("messages, 256 B", transports!(one_way[32, 1, 1024])),
        flow("messages, 4 KiB", transports!(one_way[512, 1, 128])),
        flow("messages, 64 KiB", transports!(one_way[8192, 1, 16])),
        flow("messages, 8 B ×64", wave_transports!(one_way[1, 64, 4096])),
        flow("messages, 256 B ×64", wave_transports!(one_way[32, 64, 1024])),
        reply("message round trip, 8 B", transports!(request_reply[1, 128])),
        reply("message round trip, 256 B", transports!(request_reply[32, 128])),
        reply("message round trip, 4 KiB", transports!(request_reply[512, 16])),
        reply("message round trip, 64 KiB", transports!(request_reply[8192, 4])),
        short("async 1P1C ×64", contenders!(awaited[1, 64]: "bounded" Bounded; "ticketed" Ticketed,
            "tokio mpsc" Tokio, "async-channel" AsyncChannel, "flume" Flume)),
        short("async 1P1C ×1", contenders!(awaited[1, 1]: "bounded" Bounded; "ticketed" Ticketed,
            "tokio mpsc" Tokio, "async-channel" AsyncChannel, "flume" Flume)),
        long("async 16P16C ×64", contenders!(awaited[16, 64]: "bounded" Bounded; "ticketed" Ticketed,
            "tokio mpsc, one consumer" Tokio, "async-channel" AsyncChannel, "flume" Flume)),
        long("async 16P16C ×1", contenders!(awaited[16, 1]: "bounded" Bounded; "ticketed" Ticketed,
            "tokio mpsc, one consumer" Tokio, "async-channel" AsyncChannel, "flume" Flume)),
        crowd("100 waiting tasks", crowd!(100)),
        crowd("1,000 waiting tasks", crowd!(1000)),
        crowd("10,000 waiting tasks", crowd!(10_000)),
        crowd("100,000 waiting tasks", crowd!(100_000)),
        order("passed by a later push", contenders!(passed[]: "ticketed" Ticketed; "bounded" Bounded)),
        order("passed by a later take", contenders!(passed[]: "Pool" Lent<ours::Buffers>,
            "mutex and condvar" Lent<MutexPool>, "fair semaphore" Lent<FairPool>)),
        trip("select over 4 queues", contenders!(select_round_trip[4]: "bounded" Bounded;
            "crossbeam-channel, ready" Crossbeam<true>, "crossbeam-channel, select" Crossbeam<false>)),
        trip("select over 64 queues", contenders!(select_round_trip[64]: "bounded" Bounded;
            "crossbeam-channel, ready" Crossbeam<true>, "crossbeam-channel, select" Crossbeam<false>)),
        trip("empty poll", contenders!(empty_poll[]: "bounded" Bounded; "ticketed" Ticketed,
            "shm" Shared, "ArrayQueue" Array)),
        cost(4000)("consumer of 20,000 items/s", contenders!(paced[50]: "bounded" Bounded;
            "ticketed" Ticketed, "shm" Shared, "crossbeam-channel" Channel)),
        cost(200)("nine consumers on 1 ms timeouts", contenders!(timeouts[]: "bounded" Bounded;
            "ticketed" Ticketed, "shm" Shared, "crossbeam-channel" Channel)),
        cost(1)("blocked for half a second", contenders!(paced[500_000]: "bounded" Bounded;
            "shm" Shared, "crossbeam-channel" Channel)),
        shape(Unit::Milliseconds, Size::Count(2000))("2,000 timeouts of 50 ms, the slowest",
            contenders!(crowded_timeout[]: "bounded" Bounded; "ticketed" Ticketed, "shm" Shared,
            "crossbeam-channel" Channel)),
    ]
}
