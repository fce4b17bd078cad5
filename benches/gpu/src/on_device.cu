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

// The ring's slots, for N items a lane. They hold what all the threads of the chip push at once.
template <u32 N> constexpr u32 capacity = N == 1 ? CAPACITY : 2 * CAPACITY;

template <u32 N, Scope S, class Group> __device__ void exchange(Queue<u64, S> queue, u32 rounds, u64* totals, Group group) {
  run<N>(rounds, totals, [&](u64(&items)[N]) {
    queue.push(group, items);
    for (u64& item : items) item = 0;
    return queue.pop(group, items).count;
  });
}

template <u32 N, class Group> __device__ void exchange(TryQueue<u64> queue, u32 rounds, u64* totals, Group group) {
  run<N>(rounds, totals, [&](u64(&items)[N]) {
    while (!queue.try_push(group, items)) {}
    for (u64& item : items) item = 0;
    while (!queue.try_pop(group, items)) {}
    return N;
  });
}

// The peers keep their counters as far apart as ours, in a zeroed block.
constexpr u32 spacing = 4096 / 8;

// The Broker Work Distributor (Kerbl et al., ICS 2018), reimplemented from its description. There each
// thread calls for itself, which is Lane here, and the compiler merges the atomics of a wave. With a
// wider group it is extended to reserve as we do.
//
// Without its count it cannot refuse, and is a ring whose calls wait for their slots, as Queue's do.
template <bool CanRefuse> struct Broker {
  u64* memory;

  __device__ bool admit(int step, int capacity) const {
    int* count = reinterpret_cast<int*>(memory);
    auto allows = [&](int seen) { return step > 0 ? seen + step <= capacity : seen + step >= 0; };
    for (int seen = *static_cast<volatile int*>(count); allows(seen); seen = atomicAdd(count, -step) - step) {
      if (allows(atomicAdd(count, step))) return true;
    }
    return false;
  }

  // Side 0 pushes, and side 1 pops.
  template <u32 N, class Group, class Copy> __device__ void move(const Group& group, u32 side, Copy copy) const {
    constexpr u32 slot_count = capacity<N>;
    volatile u64* slots = memory + 8 * spacing;
    volatile u32* tickets = reinterpret_cast<volatile u32*>(slots + slot_count);
    int width = N * group.size();
    u32 first = group.rank() + elect(group, [&] {
      while (CanRefuse && !admit(side ? -width : width, slot_count)) {}
      return atomicAdd(reinterpret_cast<u32*>(memory + (1 + side) * spacing), u32(width));
    });
    auto slot = [&](u32 k) { return (first + k * group.size()) % slot_count; };
    auto turn = [&](u32 k) { return 2 * ((first + k * group.size()) / slot_count) + side; };
    for (;; __nanosleep(20)) {
      u32 differences = 0;
      for (u32 k = 0; k < N; ++k) differences |= tickets[slot(k)] ^ turn(k);
      if (!differences) break;
    }
    for (u32 k = 0; k < N; ++k) copy(k, slots[slot(k)]);
    __threadfence();
    for (u32 k = 0; k < N; ++k) tickets[slot(k)] = turn(k) + 1;
  }
};

template <u32 N, bool CanRefuse, class Group>
__device__ void exchange(Broker<CanRefuse> queue, u32 rounds, u64* totals, Group group) {
  run<N>(rounds, totals, [&](u64(&items)[N]) {
    queue.template move<N>(group, 0, [&](u32 k, volatile u64& slot) { slot = items[k]; });
    queue.template move<N>(group, 1, [&](u32 k, volatile u64& slot) { items[k] = slot; });
    return N;
  });
}

#define KERNELS(name, Handle, group)                                                        \
  extern "C" __global__ void FULL_CHIP name##_1(Handle queue, u32 rounds, u64* totals) {    \
    exchange<1>(queue, rounds, totals, group);                                              \
  }                                                                                         \
  extern "C" __global__ void name##_4(Handle queue, u32 rounds, u64* totals) {              \
    exchange<4>(queue, rounds, totals, group);                                              \
  }

KERNELS(try_by_wave, TryQueue<u64>, Wave::active())
KERNELS(broker_by_thread, Broker<true>, Lane())
KERNELS(broker_by_wave, Broker<true>, Wave::active())
KERNELS(queue_by_wave, Queue<u64>, Wave::active())
using PeerQueue = Queue<u64, Scope::system>;
KERNELS(peer_queue_by_wave, PeerQueue, Wave::active())
KERNELS(ring_by_thread, Broker<false>, Lane())
KERNELS(ring_by_wave, Broker<false>, Wave::active())
KERNELS(queue_by_workgroup, Queue<u64>, Workgroup())
KERNELS(ring_by_workgroup, Broker<false>, Workgroup())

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

extern "C" __global__ void locked_by_wave_1(u64* memory, u32 rounds, u64* totals) {
  locked(memory, rounds, totals, Wave::active());
}

extern "C" __global__ void locked_by_thread_1(u64* memory, u32 rounds, u64* totals) {
  locked(memory, rounds, totals, Lane());
}
