// Threads send the numbers below `items` to the host, each in both halves of a 16-byte item.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

struct Item { u64 low, high; };
struct Rings { StreamProducer<Item> ring[4]; };

extern "C" __global__ void ours(const __grid_constant__ Rings rings, u32 count, u64 items) {
  const StreamProducer<Item> ring = rings.ring[blockIdx.x % count];
  Wave wave = Wave::active();
  for (u64 n = blockIdx.x * blockDim.x + threadIdx.x; n < items; n += gridDim.x * blockDim.x) {
    if (!ring.push(wave, Item{n, n})) return;
  }
}

// A FIFO in the style of MSCCL++'s, reimplemented from its description. Each thread reserves for
// itself, polls the host's cursor if the ring seems full, and publishes with one 128-bit release
// store whose top bit is the lap's parity.
extern "C" __global__ void fifo(u64* counters, const u64* cursor, Item* slots, u32 shift, u64 items) {
  u64 *tail = counters, *cached = counters + 512, capacity = u64(1) << shift;
  for (u64 n = blockIdx.x * blockDim.x + threadIdx.x; n < items; n += gridDim.x * blockDim.x) {
    u64 ticket = atomicAdd(tail, 1ull);
    if (ticket >= capacity + platform::load<Order::relaxed, Scope::device>(cached)) {
      u64 seen;
      // Acquire: pairs with the host's store of its cursor.
      while (ticket >= capacity + (seen = platform::load<Order::acquire, Scope::system>(cursor))) {}
      platform::store<Order::relaxed, Scope::device>(cached, seen);
    }
    u64 high = n | ~(ticket >> shift) << 63;
    // Release: pairs with the host's load of the high half.
    asm volatile("st.release.sys.global.v2.u64 [%0], {%1, %2};"
                 : : "l"(&slots[ticket & (capacity - 1)]), "l"(n), "l"(high) : "memory");
  }
}
