// The device's end of a stream to the host.
//
// No word is written from both sides of the bus, and none across it is read-modify-written.
// Invariant: a slot's stamp is lap + 1 once it holds that lap's item; `credit` never passes the
// host's cursor; and a group writes only when the credit says that all its slots are free.
#ifndef WAVEQUEUE_STREAM_PRODUCER_HPP
#define WAVEQUEUE_STREAM_PRODUCER_HPP

#include "slot.hpp"

namespace wavequeue {

/// A handle, to pass to a kernel by value. Any number of groups push, in a grid of any size.
///
/// A group's items are laid out as Queue's are, and go in all or not at all. A group may push the
/// whole capacity in one call.
template <class T> struct StreamProducer {
  // In device memory.
  /// The next ticket.
  u64* tail;
  /// A copy of the host's cursor, with aborted_bit.
  u64* credit;
  /// A copy of `end`.
  u64* last;

  // In pinned host memory. The host writes the first two, and the device the rest.
  /// The number of items handled.
  const u64* cursor;
  const u64* aborted;
  /// 0 until a close, then closed_bit and the number of items pushed.
  u64* end;
  u32* stamps;
  detail::Slot<T>* slots;

  detail::Laps laps;

  WAVEQUEUE_ANYWHERE u32 capacity() const { return laps.capacity(); }

  /// Pushes each member's item, waiting while the ring is full. A push notices that the host has
  /// aborted within one ring's worth of items.
  template <class Group> WAVEQUEUE_DEVICE Outcome push(const Group& group, const T& item) const {
    return push_each<1>(group, &item);
  }
  template <class Group, u32 N> WAVEQUEUE_DEVICE Outcome push(const Group& group, const T (&items)[N]) const {
    return push_each<N>(group, items);
  }

  /// Whether the host has handled the item at `position` and all before it. If so, what the host
  /// wrote meanwhile is visible to the caller.
  WAVEQUEUE_DEVICE bool is_handled(u64 position) const {
    return covers(known_credit(), position) || covers(refresh(position), position);
  }

  /// Waits until the leader's `position` is handled. Fails if the host aborts first.
  template <class Group> WAVEQUEUE_DEVICE Status wait_handled(const Group& group, u64 position) const {
    u64 known = 0;
    u64 status = detail::elect_until(group, [&](u64 round) {
      u64 before = known;
      known = round > 1 ? refresh(position) : known_credit();
      if (covers(known, position)) return u64(Status::ok);
      if (known & aborted_bit) return u64(Status::aborted);
      if (round > 1 && known == before) platform::found_nothing();
      return detail::not_yet;
    });
    group.sync();
    return Status(u32(status));
  }

  /// Waits until everything pushed so far, by this group or any other, is handled.
  template <class Group> WAVEQUEUE_DEVICE Status quiet(const Group& group) const {
    group.sync();
    return wait_handled(group, pushed(group));
  }

  /// Refuses later pushes. The host's end closes when it has had the earlier ones.
  WAVEQUEUE_DEVICE void close() const {
    u64 count = platform::fetch_or<Order::relaxed, Scope::device>(tail, detail::closed_bit);
    if (count & detail::closed_bit) return;
    platform::store<Order::relaxed, Scope::device>(last, detail::closed_bit | count);
    platform::store<Order::relaxed, Scope::system>(end, detail::closed_bit | count);
  }

 private:
  /// The top bit, so that it survives fetch_max.
  static constexpr u64 aborted_bit = u64(1) << 63;

  WAVEQUEUE_DEVICE static bool covers(u64 known, u64 position) { return (known & ~aborted_bit) >= position; }

  WAVEQUEUE_DEVICE u64 known_credit() const {
    // Acquire: pairs with the fetch_max in `refresh`.
    return platform::load<Order::acquire, Scope::device>(credit);
  }

  WAVEQUEUE_DEVICE u64 host_cursor() const {
    // Acquire: pairs with the host's store of its cursor, after it has read the slots.
    return platform::load<Order::acquire, Scope::system>(cursor);
  }

  /// Reads the host's cursor over the bus, and shares it. Asks about an abort if it is not `enough`.
  WAVEQUEUE_DEVICE u64 refresh(u64 enough) const {
    u64 fresh = host_cursor();
    // Acquire: pairs with the host's store of `aborted`, so that the second look finds its last cursor.
    if (fresh < enough && platform::load<Order::acquire, Scope::system>(aborted)) fresh = host_cursor() | aborted_bit;
    // Release: pairs with the load in `known_credit`, and hands the host's release on.
    platform::fetch_max<Order::release, Scope::device>(credit, fresh);
    return fresh;
  }

  /// Takes the group's tickets and waits for room. Of all who wait, only the first in line polls the host.
  template <class Group> WAVEQUEUE_DEVICE u64 reserve(const Group& group, u32 width) const {
    u64 base = 0, known = 0;
    return detail::elect_until(group, [&](u64 round) {
      if (round == 1) base = platform::fetch_add<Order::relaxed, Scope::device>(tail, width);
      u64 before = known;
      known = round > 1 && base <= known + capacity() ? refresh(base + width - capacity()) : known_credit();
      if (base & detail::closed_bit) return detail::refuse(Status::closed);
      if (known & aborted_bit) return detail::refuse(Status::aborted);
      if (base + width <= known + capacity()) return base;
      if (round > 1 && known == before) platform::found_nothing();
      return detail::not_yet;
    });
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome push_each(const Group& group, const T* items) const {
    if (Status why = laps.check<T>(N * group.size(), capacity()); why != Status::ok) return {why, 0, 0};
    u64 base = reserve(group, N * group.size());
    if (base & detail::refused_bit) return detail::refused(base);
    // The leader has acquired the slots for everyone.
    group.sync();
    detail::Stripe tickets(group, base);
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < N; ++k) platform::put(&slots[laps.slot(tickets[k])], detail::Slot<T>{items[k]});
    // Release: pairs with the host's load of each stamp.
    platform::fence<Order::release, Scope::system>();
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < N; ++k) {
      platform::store<Order::relaxed, Scope::system>(&stamps[laps.slot(tickets[k])], laps.lap(tickets[k]) + 1);
    }
    return tickets.moved(N);
  }

  /// After a close, refused pushes still move the tail, so the count is the closer's.
  template <class Group> WAVEQUEUE_DEVICE u64 pushed(const Group& group) const {
    return detail::elect_until(group, [&](u64) {
      u64 count = platform::load<Order::relaxed, Scope::device>(tail);
      if (!(count & detail::closed_bit)) return count;
      count = platform::load<Order::relaxed, Scope::device>(last);
      if (count) return count & ~detail::closed_bit;
      platform::found_nothing();
      return detail::not_yet;
    });
  }
};

}  // namespace wavequeue

#endif
