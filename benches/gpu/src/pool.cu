// Each wave takes a buffer, adds 1 to each of its cells and gives it back, `rounds` times.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

extern "C" __global__ void ours(Pool<u32> pool, u32 rounds) {
  for (u32 round = 0; round < rounds; ++round) {
    if (auto lease = pool.take(Wave(~0u))) *lease += 1;
  }
}

// A pool in the style of rocSHMEM's: a ring of bases with a ticket lock on each end. Each holder moves
// one base, so the ticket being served is also that end's cursor.
struct LockedPool {
  static constexpr u32 spacing = 4096 / 8;

  /// Four counters, which are zeroes at first.
  u64* counters;
  /// Full at first.
  u32* bases;
  u32* cells;
  u32 capacity;
  /// How long a waiter sleeps for each place that it is from the front of the line.
  u32 backoff_ns;

  __device__ u64* next(u32 end) const { return counters + 2 * end * spacing; }
  __device__ u64* serving(u32 end) const { return next(end) + spacing; }

  __device__ u64 served(u32 end) const {
    // Acquire: pairs with the store in `unlock`.
    return platform::load<Order::acquire, Scope::device>(serving(end));
  }

  __device__ u64 lock(u32 end) const {
    u64 ticket = atomicAdd(next(end), 1ull);
    while (u64 ahead = ticket - served(end)) __nanosleep(u32(min((ahead - 1) * backoff_ns, 1000000ull)));
    return ticket;
  }

  __device__ void unlock(u32 end, u64 ticket) const {
    // Release: pairs with the load in `served`.
    platform::store<Order::release, Scope::device>(serving(end), ticket + 1);
  }

  __device__ u32 take() const {
    u64 ticket = lock(0);
    while (served(1) + capacity <= ticket) {}
    u32 base = bases[ticket % capacity];
    unlock(0, ticket);
    return base;
  }

  __device__ void give(u32 base) const {
    u64 ticket = lock(1);
    bases[ticket % capacity] = base;
    unlock(1, ticket);
  }
};

extern "C" __global__ void locked(LockedPool pool, u32 rounds) {
  Wave wave(~0u);
  for (u32 round = 0; round < rounds; ++round) {
    u32 base = elect(wave, [&] { return pool.take(); });
    wave.sync();
    pool.cells[base + wave.rank()] += 1;
    wave.sync();
    if (wave.is_leader()) pool.give(base);
  }
}
