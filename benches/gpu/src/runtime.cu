// The shape that runtimes have: a few lanes of each workgroup push 16-byte commands to four proxies.

using OrderedRing = StreamProducer<Item>;
using RelaxedRing = StreamProducer<Item, Relaxed>;

template <class Group, class Ring> __device__ u64 push(const Group& group, const Ring& ring, Item item) {
  return ring.push(group, item).position;
}
template <class Group> __device__ u64 push(const Group&, const Fifo& ring, Item item) { return ring.push(item); }

template <class Ring> __device__ void wait_handled(const Ring& ring, u64 position) { ring.wait_handled(Lane(), position); }
__device__ void wait_handled(const Fifo& ring, u64 position) { ring.wait_handled(position); }

/// Our ordered stream, pushed into by retrying `try_push`.
struct TriedRing : OrderedRing {
  template <class Group> __device__ Outcome push(const Group& group, Item item) const {
    for (;;) {
      if (Outcome outcome = try_push(group, item); outcome.status != Status::full) return outcome;
    }
  }
};

/// Each thread pushes 1, 2, 3 and so on. `totals` gets their number and their sum.
__device__ void report(u64 count, u64* totals) {
  atomicAdd(&totals[0], count);
  atomicAdd(&totals[1], count * (count + 1) / 2);
}

/// One lane of each wave pushes for `nanoseconds`, or else all of them do.
template <class Ring> __device__ void commands(const Rings<Ring>& rings, u32 is_whole_wave, u64 nanoseconds, u64* totals) {
  const Ring ring = rings.ring[blockIdx.x % 4];
  Deadline end = Deadline::after(nanoseconds);
  u64 count = 0;
  if (is_whole_wave) {
    for (Wave wave(~0u); !wave.ballot(end.has_passed());) ++count, push(wave, ring, Item{count, count});
  } else if (threadIdx.x % 32 == 0) {
    while (!end.has_passed()) ++count, push(Lane(), ring, Item{count, count});
  }
  if (count) report(count, totals);
}

/// One lane of each wave pushes and waits, `trips` times, and records how long each took.
template <class Ring> __device__ void round_trips(const Rings<Ring>& rings, u32 trips, u32* nanoseconds, u64* totals) {
  if (threadIdx.x % 32) return;
  const Ring ring = rings.ring[blockIdx.x % 4];
  nanoseconds += (blockIdx.x * blockDim.x + threadIdx.x) / 32 * trips;
  for (u64 trip = 1, start = platform::nanoseconds(); trip <= trips; ++trip) {
    wait_handled(ring, push(Lane(), ring, Item{trip, trip}));
    u64 end = platform::nanoseconds();
    nanoseconds[trip - 1] = end - start;
    start = end;
  }
  report(trips, totals);
}

#define KERNELS(name, Ring)                                                                                      \
  extern "C" __global__ void name##_commands(const __grid_constant__ Rings<Ring> rings, u32 is_whole_wave,       \
                                             u64 nanoseconds, u64* totals) {                                     \
    commands(rings, is_whole_wave, nanoseconds, totals);                                                         \
  }                                                                                                              \
  extern "C" __global__ void name##_round_trips(const __grid_constant__ Rings<Ring> rings, u32 trips,            \
                                                u32* nanoseconds, u64* totals) {                                 \
    round_trips(rings, trips, nanoseconds, totals);                                                              \
  }

KERNELS(ordered, OrderedRing)
KERNELS(relaxed, RelaxedRing)
KERNELS(tried, TriedRing)
KERNELS(fifo, Fifo)
