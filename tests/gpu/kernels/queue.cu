// The first `producers` workgroups push and the others pop, `rounds` times each, whatever they are told.
template <class Group, u32 N> __device__ Outcome push(Queue<Item> queue, Group group, Item (&items)[N], bool) {
  return queue.push(group, items);
}
template <class Group, u32 N> __device__ Outcome pop(Queue<Item> queue, Group group, Item (&items)[N], bool) {
  return queue.pop(group, items);
}
template <class Group, u32 N> __device__ Outcome push(TryQueue<Item> queue, Group group, Item (&items)[N], bool retry) {
  for (;;) {
    Outcome outcome = queue.try_push(group, items);
    if (!retry || outcome.status != Status::full) return outcome;
  }
}
template <class Group, u32 N> __device__ Outcome pop(TryQueue<Item> queue, Group group, Item (&items)[N], bool retry) {
  for (;;) {
    Outcome outcome = queue.try_pop(group, items);
    if (!retry || outcome.status != Status::empty) return outcome;
  }
}

struct Plan { u32 how, producers, rounds, close_at, abort_at, retry; };

template <class Q> __device__ void traffic(Q queue, Plan plan, u64* position_of, Item* item_at, Status* statuses) {
  Wave whole = Wave::active();
  for (u32 round = 0; round < plan.rounds; ++round) {
    if (thread_index() == 0 && round == plan.close_at) queue.close();
    if (thread_index() == 0 && round == plan.abort_at) queue.abort();
    by(plan.how, whole, [&](auto group, auto each) {
      constexpr u32 N = decltype(each)::n;
      u32 first = (thread_index() * plan.rounds + round) * N;
      bool produces = blockIdx.x < plan.producers;
      Item items[N];
      for (u32 k = 0; k < N; ++k) items[k] = Item::of(produces ? first + k : ~0u);
      Outcome outcome = produces ? push(queue, group, items, plan.retry) : pop(queue, group, items, plan.retry);
      for (u32 k = 0; k < outcome.count; ++k) {
        u64 position = outcome.position - (outcome.count - 1 - k) * group.size();
        if (produces) position_of[first + k] = position;
        if (!produces) item_at[position - 1] = items[k];
      }
      statuses[thread_index()] = outcome.status;
    });
  }
}

extern "C" __global__ void blocking(Queue<Item> queue, Plan plan, u64* position_of, Item* item_at, Status* statuses) {
  traffic(queue, plan, position_of, item_at, statuses);
}

extern "C" __global__ void trying(TryQueue<Item> queue, Plan plan, u64* position_of, Item* item_at, Status* statuses) {
  traffic(queue, plan, position_of, item_at, statuses);
}

// Few enough registers that a grid of these takes every thread that the GPU has.
extern "C" __global__ __launch_bounds__(1024) void wait_for_item(Queue<Item> queue, Status* statuses) {
  Item item;
  statuses[thread_index()] = queue.pop(Wave::active(), item).status;
}
