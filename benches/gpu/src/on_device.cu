// Every thread pushes and then pops, `rounds` times. All the numbers below the total go in once.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

// Holds a kernel to the 32 registers with which its grid takes every thread of the chip.
#define FULL_CHIP __launch_bounds__(256, 8)

template <u32 N, class Exchange> __device__ void run(u32 rounds, u64* totals, Exchange exchange) {
  u64 next = u64(blockIdx.x * blockDim.x + threadIdx.x) * rounds * N, sum = 0;
  u32 count = 0;
  for (u32 round = 0; round < rounds; ++round) {
    u64 items[N];
    for (u64& item : items) item = next++;
    count += exchange(items);
    for (u64 item : items) sum += item;
  }
  for (u32 distance = 16; distance; distance /= 2) {
    sum += __shfl_down_sync(~0u, sum, distance);
    count += __shfl_down_sync(~0u, count, distance);
  }
  if (threadIdx.x % 32 == 0) {
    atomicAdd(&totals[0], u64(count));
    atomicAdd(&totals[1], sum);
  }
}

template <u32 N, class Group> __device__ void blocking(Queue<u64> queue, u32 rounds, u64* totals, Group group) {
  run<N>(rounds, totals, [&](u64(&items)[N]) {
    queue.push(group, items);
    for (u64& item : items) item = 0;
    return queue.pop(group, items).count;
  });
}

extern "C" __global__ void FULL_CHIP by_wave(Queue<u64> queue, u32 rounds, u64* totals) {
  blocking<1>(queue, rounds, totals, Wave::active());
}

extern "C" __global__ void FULL_CHIP by_workgroup(Queue<u64> queue, u32 rounds, u64* totals) {
  blocking<1>(queue, rounds, totals, Workgroup());
}

extern "C" __global__ void several_each(Queue<u64> queue, u32 rounds, u64* totals) {
  blocking<SEVERAL>(queue, rounds, totals, Workgroup());
}

extern "C" __global__ void FULL_CHIP try_by_wave(TryQueue<u64> queue, u32 rounds, u64* totals) {
  Wave wave = Wave::active();
  run<1>(rounds, totals, [&](u64(&items)[1]) {
    while (!queue.try_push(wave, items)) {}
    items[0] = 0;
    while (!queue.try_pop(wave, items)) {}
    return 1;
  });
}

// The peers keep their counters as far apart as ours, in a zeroed block.
constexpr u32 spacing = 4096 / 8;

// The Broker Work Distributor (Kerbl et al., ICS 2018), reimplemented from its description. It works
// for each thread; the compiler merges the atomics of a wave.
struct Broker {
  int* count;
  u32 *head, *tail;
  volatile u32* tickets;
  volatile u64* slots;

  __device__ bool admit(int step) const {
    auto allows = [&](int seen) { return step > 0 ? seen < int(CAPACITY) : seen > 0; };
    for (int seen = *static_cast<volatile int*>(count); allows(seen); seen = atomicAdd(count, -step) - step) {
      if (allows(atomicAdd(count, step))) return true;
    }
    return false;
  }

  template <class Copy> __device__ void move(u32* cursor, u32 side, Copy copy) const {
    u32 position = atomicAdd(cursor, 1u), slot = position % CAPACITY, turn = 2 * (position / CAPACITY) + side;
    while (tickets[slot] != turn) __nanosleep(20);
    copy(slots[slot]);
    __threadfence();
    tickets[slot] = turn + 1;
  }
};

extern "C" __global__ void FULL_CHIP broker(u64* memory, u32 rounds, u64* totals) {
  Broker queue{(int*)memory, (u32*)(memory + spacing), (u32*)(memory + 2 * spacing),
               (u32*)(memory + 8 * spacing + CAPACITY), memory + 8 * spacing};
  run<1>(rounds, totals, [&](u64(&items)[1]) {
    while (!queue.admit(1)) {}
    queue.move(queue.tail, 0, [&](volatile u64& slot) { slot = items[0]; });
    while (!queue.admit(-1)) {}
    queue.move(queue.head, 1, [&](volatile u64& slot) { items[0] = slot; });
    return 1;
  });
}

// One end of a ring under a ticket lock. A waiter sleeps in proportion to its place in line. Each
// thread pops only after it has pushed, so the ring is never full or empty, and nobody checks.
template <class Group, class Copy> __device__ void under_lock(const Group& group, u64* end, u64* slots, Copy copy) {
  u64 *next = end, *serving = end + spacing, *cursor = end + 2 * spacing, ticket = 0;
  u64 base = elect(group, [&] {
    ticket = platform::fetch_add<Order::relaxed, Scope::device>(next, 1);
    // Acquire: pairs with the unlock below.
    while (u64 ahead = ticket - platform::load<Order::acquire, Scope::device>(serving)) {
      __nanosleep(u32(min((ahead - 1) * 250, 1000000ull)));
    }
    return platform::fetch_add<Order::relaxed, Scope::device>(cursor, group.size());
  });
  group.sync();
  copy(slots[(base + group.rank()) % CAPACITY]);
  group.sync();
  // Release: pairs with the wait above.
  if (group.is_leader()) platform::store<Order::release, Scope::device>(serving, ticket + 1);
}

template <class Group> __device__ void locked(u64* memory, u32 rounds, u64* totals, Group group) {
  run<1>(rounds, totals, [&](u64(&items)[1]) {
    under_lock(group, memory, memory + 8 * spacing, [&](u64& slot) { slot = items[0]; });
    under_lock(group, memory + 3 * spacing, memory + 8 * spacing, [&](u64& slot) { items[0] = slot; });
    return 1;
  });
}

extern "C" __global__ void locked_by_wave(u64* memory, u32 rounds, u64* totals) {
  locked(memory, rounds, totals, Wave::active());
}

extern "C" __global__ void locked_by_thread(u64* memory, u32 rounds, u64* totals) {
  locked(memory, rounds, totals, Lane());
}
