extern "C" __global__ void find_targets(StreamProducer<u32> hits, const unsigned char* pixels, u32* refusals) {
  if (pixels[thread_index()] && hits.push(Wave::active(), thread_index()).status == Status::aborted) {
    atomicAdd(refusals, 1u);
  }
}

template <class Out> __device__ void send_and_close(const Out& out, u32 how, u32 rounds, u32 close_at, u64* position_of) {
  u32 round = 0;
  send_by(how, rounds, position_of, [&](auto group, auto& items) {
    if (thread_index() == 0 && round++ == close_at) out.close();
    return out.push(group, items);
  });
}

extern "C" __global__ void send(StreamProducer<Item> out, u32 how, u32 rounds, u32 close_at, u64* position_of) {
  send_and_close(out, how, rounds, close_at, position_of);
}

extern "C" __global__ void send_relaxed(StreamProducer<Item, Relaxed> out, u32 how, u32 rounds, u32 close_at,
                                        u64* position_of) {
  send_and_close(out, how, rounds, close_at, position_of);
}

// Reports: handled at once, the wait's status, handled afterwards.
extern "C" __global__ void send_and_wait(StreamProducer<u32> out, u32 is_quiet, u32* report) {
  Workgroup group;
  u64 position = out.push(group, thread_index()).position;
  report[3 * thread_index()] = out.is_handled(position);
  if (is_quiet) {
    // Refused pushes move the tail, and quiet must not wait for those.
    if (group.is_leader()) out.close();
    out.push(group, ~0u);
  }
  report[3 * thread_index() + 1] = u32(is_quiet ? out.quiet(group) : out.wait_handled(Lane(), position));
  report[3 * thread_index() + 2] = out.is_handled(position);
}

// Keeps each item at its position, until the stream ends.
extern "C" __global__ void receive(StreamConsumer<Item> in, u32 by_wave, Item* item_at, Status* statuses) {
  Wave wave = Wave::active();
  for (bool goes_on = true; goes_on;) {
    Item item;
    Outcome outcome = by_wave ? in.pop(wave, item) : in.pop(Lane(), item);
    if (outcome) item_at[outcome.position - 1] = item;
    statuses[thread_index()] = outcome.status;
    goes_on = by_wave ? !wave.ballot(!outcome) : bool(outcome);
  }
}

extern "C" __global__ void add_up(StreamConsumer<u32> in, u64* sum) {
  while (in.read(Lane(), [&](u32 item) { __nanosleep(100000); atomicAdd(sum, u64(item)); })) {}
}

struct Odd { unsigned char bytes[7]; };

extern "C" __global__ void echo(StreamConsumer<Odd> in, StreamProducer<Odd> out) {
  for (Odd item; in.pop(Lane(), item);) out.push(Lane(), item);
  out.close();
}

extern "C" __global__ void echo_relaxed(StreamConsumer<Odd> in, StreamProducer<Odd, Relaxed> out) {
  for (Odd item; in.pop(Lane(), item);) out.push(Lane(), item);
  out.close();
}

extern "C" __global__ void push_then_trap(StreamProducer<u32> out) {
  out.wait_handled(Lane(), out.push(Lane(), 7).position);
  __trap();
}

// Passes one item through every kind of handle.
extern "C" __global__ void call_each(Queue<Item> queue, TryQueue<Item> try_queue, StreamConsumer<Item> in,
                                     StreamProducer<Item> out, Pool<Item> pool, Status* statuses) {
  Item item{};
  statuses[0] = in.pop(Lane(), item).status;
  statuses[1] = queue.push(Lane(), item).status;
  statuses[2] = queue.pop(Lane(), item).status;
  statuses[3] = try_queue.try_push(Lane(), item).status;
  statuses[4] = try_queue.try_pop(Lane(), item).status;
  statuses[5] = out.push(Lane(), item).status;
  statuses[6] = pool.take(Lane()).status();
}
