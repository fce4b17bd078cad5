// The kernels of tests/gpu/waits.rs.

constexpr u64 moment = 2000;

// Calls again while it is refused for now.
template <class Call> __device__ Outcome retry(Call call) {
  for (;;) {
    Outcome outcome = call();
    if (outcome.status != Status::full && outcome.status != Status::timed_out) return outcome;
  }
}

// Workgroups take turns to use try_push, a deadline, and neither.
extern "C" __global__ void send_mixed(StreamProducer<Item> out, u32 how, u32 rounds, u64* position_of) {
  send_by(how, rounds, position_of, [&](auto group, auto& items) {
    if (blockIdx.x % 3 == 0) return retry([&] { return out.try_push(group, items); });
    if (blockIdx.x % 3 == 1) return retry([&] { return out.push(group, items, Deadline::after(moment)); });
    return out.push(group, items);
  });
}

extern "C" __global__ void try_once(StreamProducer<u32> out, Status* statuses) {
  statuses[thread_index()] = out.try_push(Lane(), thread_index()).status;
}

// Workgroups take turns to pop with a deadline and without, until the stream ends.
extern "C" __global__ void receive_mixed(StreamConsumer<Item> in, u32 by_wave, Item* item_at) {
  Wave group = by_wave ? Wave::active() : Wave(Mask(1) << platform::lane_id());
  for (bool goes_on = true; goes_on;) {
    Item item;
    auto timed = [&] { return in.pop(group, item, Deadline::after(moment)); };
    Outcome outcome = blockIdx.x % 2 ? in.pop(group, item) : retry(timed);
    if (outcome) item_at[outcome.position - 1] = item;
    goes_on = !group.ballot(!outcome);
  }
}

// Makes each call that takes a deadline. `early` counts those that timed out before it.
extern "C" __global__ void wait_for_each(StreamProducer<u32> out, StreamConsumer<u32> in, Pool<u32> pool,
                                         u64 nanoseconds, Status* statuses, u32* early) {
  Workgroup group;
  statuses += 6 * thread_index();
  auto timed = [&](auto call) {
    Deadline deadline = Deadline::after(nanoseconds);
    Status status = *statuses++ = call(deadline);
    if (group.is_leader() && status == Status::timed_out && !deadline.has_passed()) atomicAdd(early, 1u);
  };
  u32 item;
  timed([&](Deadline deadline) { return out.wait_handled(group, 1, deadline); });
  timed([&](Deadline deadline) { return out.quiet(group, deadline); });
  timed([&](Deadline deadline) { return out.push(group, thread_index(), deadline).status; });
  timed([&](Deadline deadline) { return in.pop(group, item, deadline).status; });
  timed([&](Deadline deadline) { return in.read(group, [](u32) {}, deadline).status; });
  timed([&](Deadline deadline) { return pool.take(group, deadline).status(); });
}

// One lane of each wave pushes, waits in one of three ways, and then counts itself under its status.
extern "C" __global__ void push_and_wait(StreamProducer<u32> out, u32* counts) {
  if (threadIdx.x % 32) return;
  u64 position = out.push(Lane(), thread_index()).position;
  Status status = Status::timed_out;
  if (position % 3 == 0) status = out.wait_handled(Lane(), position);
  if (position % 3 == 1) status = out.wait_handled(Lane(), position, Deadline::after(~u64(0)));
  while (status == Status::timed_out) status = out.wait_handled(Lane(), position, Deadline::after(0));
  if (out.is_aborted() != (status == Status::aborted)) return;
  if (out.is_handled(position) == (status == Status::ok)) atomicAdd(&counts[u32(status)], 1u);
}

// Before each of the workgroup's calls, its last thread dawdles and then makes calls of its own.
extern "C" __global__ void straggle(StreamProducer<u32> out, StreamConsumer<u32> in, Pool<u32> pool, u32* successes,
                                    u32* is_lent) {
  Workgroup group;
  bool is_last = group.rank() == group.size() - 1;
  auto dawdle = [] {
    for (Deadline end = Deadline::after(1000000); !end.has_passed();) {}
  };
  u32 item, count = 0;

  if (is_last) dawdle(), count += bool(in.pop(Lane(), item));
  count += bool(in.pop(group, item));

  if (is_last) dawdle(), count += out.wait_handled(Lane(), out.push(Lane(), 7).position) == Status::ok;
  count += out.wait_handled(group, 1) == Status::ok;

  // It holds the pool's only buffer as the leader asks for it, and then takes it once more.
  if (is_last) {
    Lease<u32> lease = pool.take(Lane());
    atomicExch(is_lent, 1u);
    dawdle();
    lease.release();
    count += bool(pool.take(Lane()));
  }
  while (group.is_leader() && !atomicAdd(is_lent, 0u)) {}
  count += bool(pool.take(group));
  atomicAdd(successes, count);
}
