// The push that a host's seed makes: any number of items up to the capacity, all or none.
//
// Invariant: it draws only tickets whose slots are free or whose consumers hold their tickets already. So it
// waits for no call that has not begun, and a close cannot cut it short.
#ifndef WAVEQUEUE_SEED_HPP
#define WAVEQUEUE_SEED_HPP

#include "queue.hpp"
#include "try_queue.hpp"

namespace wavequeue::detail {

struct Seed {
  template <class Handle, class Group, class T>
  WAVEQUEUE_DEVICE static Status push(const Handle& queue, const Group& group, const T* items, u32 count) {
    u64 base = reserve(queue, group, count);
    if (base & refused_bit) return refused(base).status;
    if (base & closed_bit) return queue.ring.ending();
    Status status = Status::ok;
    // Each lane waits for one slot at a time, so a seed may be wider than half the ring.
    for (u64 index = group.rank(); index < count && status == Status::ok; index += group.size()) {
      status = queue.ring.template push<1>(Lane(), base + index, &items[index]).status;
    }
    return status;
  }

 private:
  template <class T, Scope S, class Group>
  WAVEQUEUE_DEVICE static u64 reserve(const TryQueue<T, S>& queue, const Group& group, u32 count) {
    return queue.reserve_room(group, count);
  }

  template <class T, Scope S, class Group>
  WAVEQUEUE_DEVICE static u64 reserve(const Queue<T, S>& queue, const Group& group, u32 count) {
    return elect_until(group, [&](u64) {
      // Acquire: keeps this load before the next, so the depth is not overstated.
      // Unchecked: it pairs with no release, and only decides between `full` and another round.
      u64 tail = platform::load<Order::acquire, S>(queue.ring.tail);
      u64 head = platform::load<Order::relaxed, S>(queue.ring.head);
      if ((tail | head) & closed_bit) return closed_bit;
      if (tail + count > head + queue.capacity()) return refuse(Status::full);
      return platform::compare_exchange<Order::relaxed, S>(queue.ring.tail, tail, tail + count) == tail ? tail : not_yet;
    });
  }
};

}  // namespace wavequeue::detail

#endif
