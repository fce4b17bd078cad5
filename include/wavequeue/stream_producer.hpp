// The device's end of a stream to the host.
//
// No word is written from both sides of the bus, and none across it is read-modify-written.
// Invariant: a group writes only when `credit` shows that all its slots are free.
#ifndef WAVEQUEUE_STREAM_PRODUCER_HPP
#define WAVEQUEUE_STREAM_PRODUCER_HPP

#include "mirror.hpp"
#include "stream_slots.hpp"

namespace wavequeue {

/// A handle, to pass to a kernel by value. Any number of groups push, in a grid of any size. `Kind` is
/// Ordered or Relaxed, as the host made the stream.
///
/// A group's items are laid out as Queue's are, and go in all or not at all. A group may push the
/// whole capacity in one call. Each call that waits takes a Deadline as an optional last argument.
template <class T, class Kind = Ordered> struct StreamProducer {
  using Slots = detail::StreamSlots<T, Kind>;

  // In device memory.
  /// The next ticket.
  u64* tail;
  /// The mirror of the host's cursor.
  u64* credit;
  /// A copy of `end`.
  u64* last;

  // In pinned host memory. The host writes the first two, and `Slots` says who writes the last two.
  /// The number of items handled.
  const u64* cursor;
  const u64* aborted;
  /// 0 until a close, then closed_bit and the number of items pushed.
  u64* end;
  typename Slots::Stamp* stamps;
  detail::Slot<T>* slots;

  detail::Laps laps;

  WAVEQUEUE_ANYWHERE u32 capacity() const { return laps.capacity(); }

  /// Pushes each member's item, waiting while the ring is full. A push notices that the host has
  /// aborted within one ring's worth of items. One with a deadline holds no place in line.
  template <class Group, class Until = detail::Never>
  WAVEQUEUE_DEVICE Outcome push(const Group& group, const T& item, Until deadline = {}) const {
    return push_each<1>(group, &item, deadline);
  }
  template <class Group, u32 N, class Until = detail::Never>
  WAVEQUEUE_DEVICE Outcome push(const Group& group, const T (&items)[N], Until deadline = {}) const {
    return push_each<N>(group, items, deadline);
  }

  /// Like push, but gives `full` instead of waiting for the host. That was true at some moment of the call.
  template <class Group> WAVEQUEUE_DEVICE Outcome try_push(const Group& group, const T& item) const {
    return try_push_each<1>(group, &item);
  }
  template <class Group, u32 N> WAVEQUEUE_DEVICE Outcome try_push(const Group& group, const T (&items)[N]) const {
    return try_push_each<N>(group, items);
  }

  /// Whether the host has handled the item at `position` and all before it. If so, what the host
  /// wrote meanwhile is visible to the caller.
  WAVEQUEUE_DEVICE bool is_handled(u64 position) const { return wait_handled(Lane(), position, detail::Now()) == Status::ok; }

  /// Whether the host has aborted. A kernel that polls a word of its own can use this to stop.
  WAVEQUEUE_DEVICE bool is_aborted() const { return wait_handled(Lane(), ~u64(0), detail::Now()) == Status::aborted; }

  /// Waits until the leader's `position` is handled. Fails if the host aborts first.
  template <class Group, class Until = detail::Never>
  WAVEQUEUE_DEVICE Status wait_handled(const Group& group, u64 position, Until deadline = {}) const {
    auto wait = wait_for_cursor(group, deadline);
    u64 refusal = detail::elect_until(group, [&](u64 round) { return wait.reach(position, round); });
    // Passes the leader's acquire on to the other members.
    group.sync();
    return detail::refused(refusal).status;
  }

  /// Waits until everything pushed so far, by this group or any other, is handled.
  template <class Group, class Until = detail::Never>
  WAVEQUEUE_DEVICE Status quiet(const Group& group, Until deadline = {}) const {
    group.sync();
    return wait_handled(group, pushed(group), deadline);
  }

  /// Refuses later pushes. The host's end closes when it has had the earlier ones.
  WAVEQUEUE_DEVICE void close() const {
    u64 count = platform::fetch_or<Order::relaxed, Scope::device>(tail, detail::closed_bit);
    if (count & detail::closed_bit) return;
    platform::store<Order::relaxed, Scope::device>(last, detail::closed_bit | count);
    platform::store<Order::relaxed, Scope::system>(end, detail::closed_bit | count);
  }

 private:
  /// What `credit` mirrors.
  struct HostCursor {
    const u64 *cursor, *aborted;

    WAVEQUEUE_DEVICE u64 read(u64 wanted, bool needs_flags) const {
      u64 count = handled();
      if (count >= wanted || !needs_flags) return count;
      // Acquire: pairs with the host's store of `aborted`, so that the second load finds its last cursor.
      return platform::load<Order::acquire, Scope::system>(aborted) ? handled() | detail::aborted_bit : count;
    }

    WAVEQUEUE_DEVICE u64 handled() const {
      // Acquire: pairs with the host's store of its cursor, after it has read the slots.
      return detail::count_in(platform::load<Order::acquire, Scope::system>(cursor));
    }
  };

  template <class Group, class Until>
  WAVEQUEUE_DEVICE detail::MirrorWait<HostCursor, Until> wait_for_cursor(const Group& group, Until deadline) const {
    // A call that cannot wait is the poller only within one attempt, so it needs no barrier. It must have none:
    // branches of a wave that retry `try_push` would starve each other at it.
    if constexpr (detail::may_wait<Until>) detail::converge(group);
    return {credit, HostCursor{cursor, aborted}, deadline};
  }

  template <u32 N, class Group, class Until>
  WAVEQUEUE_DEVICE Outcome push_each(const Group& group, const T* items, Until deadline) const {
    u32 width = N * group.size();
    if (Status why = laps.check<T>(width, capacity(), Slots::item_tag); why != Status::ok) return {why, 0, 0};
    auto wait = wait_for_cursor(group, deadline);
    auto reserve = [&](u64 round) { return wait.draw(tail, width, capacity(), round); };
    u64 base = detail::elect_until(group, reserve, [&](u64 first) {
      if (first & detail::refused_bit) return;
      // The leader has acquired the slots for everyone.
      group.sync();
      Slots::template write<N>(stamps, slots, laps, detail::Stripe(group, first), items);
    });
    return base & detail::refused_bit ? detail::refused(base) : detail::Stripe(group, base).moved(N);
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome try_push_each(const Group& group, const T* items) const {
    Outcome outcome = push_each<N>(group, items, detail::Now());
    if (outcome.status == Status::timed_out) outcome.status = Status::full;
    return outcome;
  }

  /// After a close, refused pushes still move the tail, so the count is then read from `last`.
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
