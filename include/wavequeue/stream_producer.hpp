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
  /// The claims of its `Tickets`.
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
    return full_if_late(push_each<1>(group, &item, detail::Now()));
  }
  template <class Group, u32 N> WAVEQUEUE_DEVICE Outcome try_push(const Group& group, const T (&items)[N]) const {
    return full_if_late(push_each<N>(group, items, detail::Now()));
  }

  /// Pushes one item for the whole group. Every member calls `fill(slot)` with the same `T&`, and writes its
  /// share. Bytes that nobody writes do not cross the bus, and keep what an earlier item left there.
  template <class Group, class Fill, class Until = detail::Never>
  WAVEQUEUE_DEVICE Outcome push_in_place(const Group& group, Fill fill, Until deadline = {}) const {
    static_assert(Slots::item_tag == 0, "a relaxed stream has no slots that a kernel can fill in place");
    u64 ticket = reserve(group, 1, deadline, [&](u64 own) {
      fill(slots[laps.slot(own)].item);
      // Passes each member's writes on to the leader's release.
      group.sync();
      if (group.is_leader()) Slots::template publish<1>(stamps, laps, detail::Stripe(Lane(), own));
    });
    return ticket & detail::refused_bit ? detail::refused(ticket) : Outcome{Status::ok, 1, ticket + 1};
  }
  template <class Group, class Fill> WAVEQUEUE_DEVICE Outcome try_push_in_place(const Group& group, Fill fill) const {
    return full_if_late(push_in_place(group, fill, detail::Now()));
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
    Tickets{tail}.close([&](u64 count) {
      platform::store<Order::relaxed, Scope::device>(last, detail::closed_bit | count);
      platform::store<Order::relaxed, Scope::system>(end, detail::closed_bit | count);
    });
  }

 private:
  using Tickets = detail::Tickets<Scope::device>;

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

  /// The supply for a `Draw`: the tickets whose slots are free. An aborted stream has none.
  template <class Until> struct Room {
    detail::MirrorWait<HostCursor, Until> cursor;
    u32 capacity;

    WAVEQUEUE_DEVICE void look_ahead() { cursor.look(); }
    WAVEQUEUE_DEVICE bool covers(u64 count) const {
      return count <= detail::count_in(cursor.seen()) + capacity && !(cursor.seen() & detail::aborted_bit);
    }
    WAVEQUEUE_DEVICE u64 wait_for(u64 count, u64 round) {
      u64 refusal = cursor.reach(count < capacity ? 0 : count - capacity, round, round == 1 && !detail::may_pass<Until>);
      return cursor.seen() & detail::aborted_bit ? detail::refuse(Status::aborted) : refusal;
    }
    WAVEQUEUE_DEVICE void restart() { cursor.restart(); }
  };

  /// Draws `width` tickets, waits for their slots, and has every member call `write` with the first.
  /// Returns that ticket, or a refusal.
  template <class Group, class Until, class Write>
  WAVEQUEUE_DEVICE u64 reserve(const Group& group, u32 width, Until deadline, Write write) const {
    if (Status why = laps.check<T>(width, capacity(), Slots::item_tag); why != Status::ok) return detail::refuse(why);
    Room<Until> room{wait_for_cursor(group, deadline), capacity()};
    detail::Draw<Scope::device, Until> draw(tail, width);
    u64 ticket = detail::not_yet;
    // A lone lane pays for every branch between its ticket and its fence, so one that finds room goes round no loop.
    // The lanes beside it must all have found room too, or one that waits could keep it from writing. In lockstep
    // the compiler could even put its writes after another branch.
    if constexpr (detail::is_lane<Group> && Slots::item_tag == 0 && !platform::has_lockstep) {
      u64 claims = draw.begin(room);
      bool has_room = !detail::may_pass<Until> && room.covers(claims + width);
      ticket = claims;
      if (!__builtin_expect(has_room, true)) {
        ticket = draw.settle(room, claims);
        has_room = !(ticket & detail::refused_bit) && room.covers(ticket + width);
      }
      if (__builtin_expect(!platform::active_ballot(!has_room), true)) return write(ticket), ticket;
    }
    auto attempt = [&](u64 round) {
      if (ticket == detail::not_yet) ticket = draw.attempt(room, round);
      if (ticket & detail::refused_bit || room.covers(ticket + width)) return ticket;
      // A call that may give up holds a ticket only if another has seen its slots free, so this ends soon.
      u64 refusal = room.wait_for(ticket + width, round);
      return refusal == detail::refuse(Status::timed_out) ? detail::not_yet : refusal ? refusal : ticket;
    };
    return detail::elect_until(group, attempt, [&](u64 first) {
      if (first & detail::refused_bit) return;
      // The leader has acquired the slots for everyone.
      group.sync();
      write(first);
    });
  }

  template <u32 N, class Group, class Until>
  WAVEQUEUE_DEVICE Outcome push_each(const Group& group, const T* items, Until deadline) const {
    u64 base = reserve(group, N * group.size(), deadline, [&](u64 first) {
      Slots::template write<N>(stamps, slots, laps, detail::Stripe(group, first), items);
    });
    return base & detail::refused_bit ? detail::refused(base) : detail::Stripe(group, base).moved(N);
  }

  WAVEQUEUE_DEVICE static Outcome full_if_late(Outcome outcome) {
    if (outcome.status == Status::timed_out) outcome.status = Status::full;
    return outcome;
  }

  /// After a close, refused pushes still move the counters, so the count is then read from `last`.
  template <class Group> WAVEQUEUE_DEVICE u64 pushed(const Group& group) const {
    return detail::elect_until(group, [&](u64) {
      u64 count = Tickets{tail}.count();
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
