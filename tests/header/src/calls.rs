//! The functions of cpp/calls.cpp and cpp/host_calls.cpp.
//! A handle is good for the execution that made it.

use crate::platform::Cell;
use std::ffi::c_void;

/// The header's `Status`, less `ok`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Full,
    Empty,
    Busy,
    Closed,
    Aborted,
    TooWide,
    WrongItem,
    TimedOut,
}

/// How long a call waits.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Patience {
    /// A `try_` call, or else a deadline that has passed.
    None,
    /// A deadline that passes during the call.
    Brief,
    Forever,
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Code(u32);

impl Code {
    pub fn result(self) -> Result<(), Status> {
        use Status::*;
        self.0.checked_sub(1).map_or(Ok(()), |code| {
            Err([Full, Empty, Busy, Closed, Aborted, TooWide, WrongItem, TimedOut][code as usize])
        })
    }
}

#[repr(C)]
pub struct Outcome {
    status: Code,
    pub count: u32,
    position: u64,
}

impl Outcome {
    pub fn position(self) -> Result<u64, Status> {
        self.status.result().map(|()| self.position)
    }
}

/// Calls a pop, and returns its item.
pub fn item<T: Default>(pop: impl FnOnce(&mut T) -> Outcome) -> Result<T, Status> {
    let mut item = T::default();
    pop(&mut item).position().map(|_| item)
}

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name(*mut c_void);
    )*};
}
handles!(Queue TryQueue Producer RelaxedProducer Consumer Pool Heap Tickets);
handles!(HostConsumer RelaxedHost HostProducer Flag);

unsafe extern "C-unwind" {
    pub safe fn workgroup_broadcast(value: u64) -> u64;

    pub safe fn tickets_new() -> Tickets;
    pub safe fn tickets_draw(tickets: Tickets, size: u64, patience: Patience) -> bool;

    pub safe fn queue_new(capacity: u32) -> Queue;
    pub safe fn queue_push(queue: Queue, item: u32) -> Outcome;
    pub safe fn queue_pop(queue: Queue, item: &mut u32) -> Outcome;
    pub safe fn queue_push_two(queue: Queue, items: &[u32; 2]) -> Outcome;
    pub safe fn queue_pop_two(queue: Queue, items: &mut [u32; 2]) -> Outcome;
    pub safe fn queue_push_in_place(queue: Queue, item: u32) -> Outcome;
    pub safe fn queue_pop_in_place(queue: Queue, item: &mut u32) -> Outcome;
    pub safe fn queue_seed(queue: Queue, items: &[u32; 2]) -> Code;
    pub safe fn queue_len(queue: Queue) -> u32;
    pub safe fn queue_close(queue: Queue);
    pub safe fn queue_abort(queue: Queue);
    pub safe fn queue_request_close(queue: Queue);

    pub safe fn try_queue_new(capacity: u32) -> TryQueue;
    pub safe fn try_queue_push(queue: TryQueue, item: u32) -> Outcome;
    pub safe fn try_queue_pop(queue: TryQueue, item: &mut u32) -> Outcome;
    pub safe fn try_queue_pop_some(queue: TryQueue, item: &mut u32) -> Outcome;
    pub safe fn try_queue_push_in_place(queue: TryQueue, item: u32) -> Outcome;
    pub safe fn try_queue_pop_in_place(queue: TryQueue, item: &mut u32) -> Outcome;
    pub safe fn try_queue_close(queue: TryQueue);

    pub safe fn producer_new(capacity: u32, host: &[*mut u8; 5]) -> Producer;
    pub safe fn producer_push(stream: Producer, item: u32) -> Outcome;
    pub safe fn producer_push_within(stream: Producer, item: u32, patience: Patience) -> Outcome;
    pub safe fn producer_push_in_place(stream: Producer, item: u32) -> Outcome;
    pub safe fn producer_start_counting(stream: Producer);
    pub safe fn producer_wait_handled(stream: Producer, position: u64, patience: Patience) -> Code;
    pub safe fn producer_quiet(stream: Producer) -> Code;
    pub safe fn producer_quiet_now(stream: Producer) -> Code;
    pub safe fn producer_is_handled(stream: Producer, position: u64) -> bool;
    pub safe fn producer_close(stream: Producer);

    pub safe fn flag_new() -> Flag;
    pub safe fn flag_raise(flag: Flag);

    pub safe fn host_consumer_new(capacity: u32) -> HostConsumer;
    pub safe fn host_consumer_handle(end: HostConsumer) -> Producer;
    pub safe fn host_consumer_read(end: HostConsumer, item: Cell) -> Outcome;
    pub safe fn host_consumer_read_pending(end: HostConsumer, item: Cell) -> Outcome;
    pub safe fn host_consumer_read_block(end: HostConsumer, items: &mut [u32; 16]) -> u32;
    pub safe fn host_consumer_complete(end: HostConsumer, position: u64);
    pub safe fn host_consumer_abort(end: HostConsumer);
    pub safe fn host_consumer_drain_until(end: HostConsumer, flag: Flag) -> u64;
    pub safe fn host_consumer_reset(end: HostConsumer);

    pub safe fn host_producer_new(capacity: u32) -> HostProducer;
    pub safe fn host_producer_handle(end: HostProducer) -> Consumer;
    pub safe fn host_producer_push(end: HostProducer, item: u64) -> Outcome;
    pub safe fn host_producer_quiet(end: HostProducer) -> Code;
    pub safe fn host_producer_close(end: HostProducer);
    pub safe fn host_producer_abort(end: HostProducer);
    pub safe fn host_producer_reset(end: HostProducer);

    pub safe fn relaxed_new(capacity: u32, host: &[*mut u8; 5]) -> RelaxedProducer;
    pub safe fn relaxed_push(stream: RelaxedProducer, item: u64) -> Outcome;
    pub safe fn relaxed_quiet(stream: RelaxedProducer) -> Code;

    pub safe fn relaxed_host_new(capacity: u32) -> RelaxedHost;
    pub safe fn relaxed_host_handle(end: RelaxedHost) -> RelaxedProducer;
    pub safe fn relaxed_host_read(end: RelaxedHost, item: Cell) -> Outcome;

    pub safe fn consumer_new(capacity: u32, host: &[*mut u8; 3]) -> Consumer;
    pub safe fn consumer_pop(stream: Consumer, item: &mut u64, patience: Patience) -> Outcome;
    pub safe fn consumer_start_counting(stream: Consumer);
    pub safe fn consumer_read(stream: Consumer, sum: Cell) -> Outcome;

    pub safe fn echo_one_word(to_device: &[*mut u8; 3], relaxed_to_host: &[*mut u8; 5]) -> Outcome;

    pub safe fn pool_new(capacity: u32, width: u32, filled: u32) -> Pool;
    pub safe fn pool_exchange(pool: Pool, patience: Patience, value: &mut u64) -> Code;
    pub safe fn pool_keep_waves_together();
    pub safe fn pool_send(pool: Pool, value: u64) -> u32;
    pub safe fn pool_adopt(pool: Pool, base: u32, value: &mut u64) -> Code;
    pub safe fn pool_return(pool: Pool, base: u32) -> Code;
    pub safe fn pool_start_counting(pool: Pool);
    pub safe fn pool_fill(pool: Pool, base: u32);
    pub safe fn pool_abort(pool: Pool);
    pub safe fn pool_keep(pool: Pool, base: &mut u32) -> Code;

    pub safe fn heap_new(pages: u32) -> Heap;
    pub safe fn heap_alloc(heap: Heap, pages: u32) -> i64;
    pub safe fn heap_finish(heap: Heap, page: u32);
    pub safe fn heap_free(heap: Heap, page: u32) -> bool;
}
