// A FIFO in the style of MSCCL++'s, reimplemented from its description. Each thread reserves for
// itself, polls the host's cursor if the ring seems full, and publishes with one 128-bit release
// store whose top bit is the lap's parity. It comes before each kernel that is compared with it.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

struct Item { u64 low, high; };

struct Fifo {
  u64 *tail, *cached;
  const u64* cursor;
  Item* slots;
  u64 shift;

  /// Returns the item's position.
  __device__ u64 push(Item item) const {
    u64 ticket = atomicAdd(tail, 1ull), capacity = u64(1) << shift;
    if (ticket >= capacity + *cached) wait_handled(ticket - capacity + 1);
    u64 high = item.high | ~(ticket >> shift) << 63;
    // Release: pairs with the host's load of the high half.
    asm volatile("st.release.sys.global.v2.u64 [%0], {%1, %2};"
                 : : "l"(&slots[ticket & (capacity - 1)]), "l"(item.low), "l"(high) : "memory");
    return ticket + 1;
  }

  __device__ void wait_handled(u64 position) const {
    u64 seen;
    // Acquire: pairs with the host's store of its cursor.
    while ((seen = platform::load<Order::acquire, Scope::system>(cursor)) < position) {}
    *cached = seen;
  }
};

/// The rings of a run. Workgroups take turns among those that differ.
template <class Ring> struct Rings { Ring ring[4]; };
