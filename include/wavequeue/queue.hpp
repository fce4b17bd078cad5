// The blocking queue between GPU threads. One fetch-add reserves for a whole group.
//
// Invariant: a ticket is never given back. Its holder waits until it is served or the queue ends.
#ifndef WAVEQUEUE_QUEUE_HPP
#define WAVEQUEUE_QUEUE_HPP

#include "ring.hpp"

namespace wavequeue {

/// A handle, to pass to a kernel by value. Any number of groups push and pop.
///
/// A group's items are contiguous, in rank order. With N items for each lane, all the first items
/// come before all the second. A group may move half the capacity in one call.
///
/// If kernels on several GPUs share the queue, all of them use `Scope::system`.
template <class T, Scope S = Scope::device> struct Queue {
  using Ring = detail::Ring<T, true, S>;
  Ring ring;

  /// The device memory that a queue needs. `capacity` is 2^30 at most, and is rounded up to a power of two.
  WAVEQUEUE_ANYWHERE static u64 bytes(u64 capacity) { return Ring::bytes(capacity); }
  /// The queue in `memory`, which is aligned to 128 bytes and was zeroed before its first use.
  WAVEQUEUE_ANYWHERE static Queue at(void* memory, u64 capacity) { return {Ring::at(memory, capacity)}; }
  WAVEQUEUE_ANYWHERE u32 capacity() const { return ring.laps.capacity(); }

  /// Pushes each member's item, waiting for room. A close can cut a waiting group short: then its
  /// first items are delivered, and the lanes that hold the rest are told.
  template <class Group> WAVEQUEUE_DEVICE Outcome push(const Group& group, const T& item) const {
    return push_each<1>(group, &item);
  }
  template <class Group, u32 N> WAVEQUEUE_DEVICE Outcome push(const Group& group, const T (&items)[N]) const {
    return push_each<N>(group, items);
  }

  /// Pops an item for each member, waiting for it. A closed queue's last items go to the first.
  template <class Group> WAVEQUEUE_DEVICE Outcome pop(const Group& group, T& item) const {
    return pop_each<1>(group, &item);
  }
  template <class Group, u32 N> WAVEQUEUE_DEVICE Outcome pop(const Group& group, T (&items)[N]) const {
    return pop_each<N>(group, items);
  }

  /// Pushes one item for the whole group. Every member calls `fill(slot)` with the same `T&`, and writes its
  /// share. Bytes that nobody writes keep what an earlier item left there.
  template <class Group, class Fill> WAVEQUEUE_DEVICE Outcome push_in_place(const Group& group, Fill fill) const {
    return share<detail::Side::producer>(group, ring.tail, fill);
  }
  /// Pops one item for the whole group. Every member calls `use(slot)` with the same `const T&`.
  template <class Group, class Use> WAVEQUEUE_DEVICE Outcome pop_in_place(const Group& group, Use use) const {
    return share<detail::Side::consumer>(group, ring.head, [&](const T& item) { use(item); });
  }

  /// The number of items. It is an estimate while other calls are under way.
  WAVEQUEUE_DEVICE u32 len() const { return ring.len(); }

  /// Refuses later pushes and ends every wait. Each accepted item can still be popped.
  WAVEQUEUE_DEVICE void close() const { ring.close(); }
  /// Like close, but items that are still in the queue may be lost.
  WAVEQUEUE_DEVICE void abort() const { ring.abort(); }

 private:
  template <class Group> WAVEQUEUE_DEVICE static u64 reserve(const Group& group, u64* counter, u32 width) {
    return elect(group, [&] { return platform::fetch_add<Order::relaxed, S>(counter, width); });
  }

  template <detail::Side side, class Group, class Use>
  WAVEQUEUE_DEVICE Outcome share(const Group& group, u64* counter, Use use) const {
    if (Status why = ring.check(1); why != Status::ok) return {why, 0, 0};
    detail::converge(group);
    return ring.template share<side>(group, reserve(group, counter, 1), use);
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome push_each(const Group& group, const T* items) const {
    if (Status why = ring.check(N * group.size()); why != Status::ok) return {why, 0, 0};
    return ring.template push<N>(group, reserve(group, ring.tail, N * group.size()), items);
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome pop_each(const Group& group, T* items) const {
    if (Status why = ring.check(N * group.size()); why != Status::ok) return {why, 0, 0};
    return ring.template pop<N>(group, reserve(group, ring.head, N * group.size()), items);
  }
};

}  // namespace wavequeue

#endif
