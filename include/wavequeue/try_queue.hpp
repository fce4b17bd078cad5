// The queue between threads of one GPU whose calls never wait for one that has not begun.
//
// Invariant: a group takes tickets only after a counter has admitted it, and it is admitted only to
// slots whose previous owners hold their tickets already. Those are running, so they finish.
//
// Admission subtracts, and adds back if that went too far. The two sides have a counter each: with
// one between them, a producer that is about to add back would admit a consumer to nothing.
#ifndef WAVEQUEUE_TRY_QUEUE_HPP
#define WAVEQUEUE_TRY_QUEUE_HPP

#include "ring.hpp"

namespace wavequeue {

/// A handle like Queue's, with calls that refuse where Queue's would wait. They are safe in a grid
/// of any size. A group is served whole or not at all, except for a closed queue's last items.
template <class T> struct TryQueue {
  using Ring = detail::Ring<T, false>;
  Ring ring;
  /// Signed counts: the free slots less the capacity, and the items that no consumer has claimed.
  u64* room;
  u64* stock;

  WAVEQUEUE_ANYWHERE static u64 bytes(u64 capacity) { return Ring::bytes(capacity); }
  WAVEQUEUE_ANYWHERE static TryQueue at(void* memory, u64 capacity) {
    return {Ring::at(memory, capacity), Ring::counter(memory, 3), Ring::counter(memory, 4)};
  }
  WAVEQUEUE_ANYWHERE u32 capacity() const { return ring.laps.capacity(); }

  template <class Group> WAVEQUEUE_DEVICE Outcome try_push(const Group& group, const T& item) const {
    return push_each<1>(group, &item);
  }
  template <class Group, u32 N> WAVEQUEUE_DEVICE Outcome try_push(const Group& group, const T (&items)[N]) const {
    return push_each<N>(group, items);
  }
  template <class Group> WAVEQUEUE_DEVICE Outcome try_pop(const Group& group, T& item) const {
    return pop_each<1>(group, &item);
  }
  template <class Group, u32 N> WAVEQUEUE_DEVICE Outcome try_pop(const Group& group, T (&items)[N]) const {
    return pop_each<N>(group, items);
  }

  WAVEQUEUE_DEVICE void close() const { ring.close(); }
  WAVEQUEUE_DEVICE void abort() const { ring.abort(); }

 private:
  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome push_each(const Group& group, const T* items) const {
    u32 width = N * group.size();
    if (ring.is_too_wide(width)) return {Status::too_wide, 0, 0};
    u64 base = elect(group, [&] { return reserve_room(width); });
    return base & detail::refused_bit ? detail::refused(base) : ring.template push<N>(group, base, items);
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome pop_each(const Group& group, T* items) const {
    u32 width = N * group.size();
    if (ring.is_too_wide(width)) return {Status::too_wide, 0, 0};
    u64 base = elect(group, [&] { return reserve_items(width); });
    return base & detail::refused_bit ? detail::refused(base) : ring.template pop<N>(group, base, items);
  }

  WAVEQUEUE_DEVICE static u64 add(u64* counter, i64 amount) {
    return platform::fetch_add<Order::relaxed, Scope::device>(counter, u64(amount));
  }

  /// Takes `width` from a counter, unless that leaves it under `floor`.
  WAVEQUEUE_DEVICE static bool admit(u64* counter, i64 width, i64 floor) {
    if (i64(add(counter, -width)) - width >= floor) return true;
    add(counter, width);
    return false;
  }

  WAVEQUEUE_DEVICE u64 reserve_room(u32 width) const {
    if (!admit(room, width, -i64(capacity()))) return detail::refuse(why_no_room(width));
    u64 base = add(ring.tail, width);
    add(base & detail::closed_bit ? room : stock, width);
    return base;
  }

  WAVEQUEUE_DEVICE Status why_no_room(u32 width) const {
    if (ring.limit() != detail::no_limit) return ring.ending();
    // Acquire: pairs with nothing. It keeps this load before the next, so the depth is not overstated.
    u64 tail = platform::load<Order::acquire, Scope::device>(ring.tail);
    u64 head = platform::load<Order::relaxed, Scope::device>(ring.head);
    if (tail & detail::closed_bit) return ring.ending();
    return tail + width > head + capacity() ? Status::full : Status::busy;
  }

  WAVEQUEUE_DEVICE u64 take_items(u32 width) const {
    u64 base = add(ring.head, width);
    add(room, width);
    return base;
  }

  WAVEQUEUE_DEVICE u64 reserve_items(u32 width) const {
    if (admit(stock, width, 0)) return take_items(width);
    u64 limit = ring.limit();
    // Acquire: pairs with nothing. It keeps this load before the next, so the depth is not understated.
    u64 head = platform::load<Order::acquire, Scope::device>(ring.head);
    if (limit == detail::no_limit) {
      u64 tail = platform::load<Order::relaxed, Scope::device>(ring.tail);
      return detail::refuse(tail < head + width ? Status::empty : Status::busy);
    }
    if (head >= limit) return detail::refuse(ring.ending());
    // A closed queue's last items go to a group that is too wide for them. The bit trims it.
    u64 left = limit - head;
    if (left < width && admit(stock, i64(left), 0)) return take_items(u32(left)) | detail::closed_bit;
    return detail::refuse(Status::busy);
  }
};

}  // namespace wavequeue

#endif
