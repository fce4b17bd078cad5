// The queue between GPU threads whose calls never wait for one that has not begun.
//
// Invariant: a group takes tickets only after a counter has admitted it, and it is admitted only to
// slots whose previous owners hold their tickets already. Those owners are running, so they finish.
//
// Admission subtracts, and adds back if that went too far. The two sides have a counter each: with
// one between them, a producer that is about to add back would admit a consumer to nothing.
#ifndef WAVEQUEUE_TRY_QUEUE_HPP
#define WAVEQUEUE_TRY_QUEUE_HPP

#include "ring.hpp"

namespace wavequeue {
namespace detail {
struct Seed;
}

/// A handle like Queue's, with calls that refuse where Queue's would wait. They are safe in a grid
/// of any size. A group is served whole or not at all, except by `try_pop_some`
/// and for a closed queue's last items.
/// Status::full and Status::empty were true at some moment of the call.
template <class T, Scope S = Scope::device> struct TryQueue {
  using Ring = detail::Ring<T, false, S>;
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

  /// Pops what there is, up to one item for each member. The first members get them, and the others get
  /// `empty`. If the queue holds an item that no other call is taking, the leader gets one.
  template <class Group> WAVEQUEUE_DEVICE Outcome try_pop_some(const Group& group, T& item) const {
    if (Status why = ring.check(0); why != Status::ok) return {why, 0, 0};
    i64 width = 0;
    u64 base = detail::elect_until(group, [&](u64) { return reserve_some(group.size(), width); });
    if (base & detail::refused_bit) return detail::refused(base);
    bool is_served = group.rank() < group.broadcast(width);
    Outcome outcome = ring.template take<1>(group, detail::Stripe(group, base), is_served, true, &item);
    return is_served ? outcome : Outcome{Status::empty, 0, 0};
  }

  /// Like Queue's `push_in_place` and `pop_in_place`.
  template <class Group, class Fill> WAVEQUEUE_DEVICE Outcome try_push_in_place(const Group& group, Fill fill) const {
    if (Status why = ring.check(1); why != Status::ok) return {why, 0, 0};
    return share<detail::Side::producer>(group, reserve_room(group, 1), fill);
  }
  template <class Group, class Use> WAVEQUEUE_DEVICE Outcome try_pop_in_place(const Group& group, Use use) const {
    if (Status why = ring.check(1); why != Status::ok) return {why, 0, 0};
    return share<detail::Side::consumer>(group, reserve_items(group, 1), [&](const T& item) { use(item); });
  }

  /// The number of items. It is an estimate while other calls are under way.
  WAVEQUEUE_DEVICE u32 len() const { return ring.len(); }

  WAVEQUEUE_DEVICE void close() const { ring.close(); }
  WAVEQUEUE_DEVICE void abort() const { ring.abort(); }

 private:
  friend struct detail::Seed;

  template <detail::Side side, class Group, class Use>
  WAVEQUEUE_DEVICE Outcome share(const Group& group, u64 ticket, Use use) const {
    return ticket & detail::refused_bit ? detail::refused(ticket) : ring.template share<side>(group, ticket, use);
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome push_each(const Group& group, const T* items) const {
    u32 width = N * group.size();
    if (Status why = ring.check(width); why != Status::ok) return {why, 0, 0};
    u64 base = reserve_room(group, width);
    return base & detail::refused_bit ? detail::refused(base) : ring.template push<N>(group, base, items);
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome pop_each(const Group& group, T* items) const {
    u32 width = N * group.size();
    if (Status why = ring.check(width); why != Status::ok) return {why, 0, 0};
    u64 base = reserve_items(group, width);
    return base & detail::refused_bit ? detail::refused(base) : ring.template pop<N>(group, base, items);
  }

  WAVEQUEUE_DEVICE static u64 add(u64* counter, i64 amount) {
    return platform::fetch_add<Order::relaxed, S>(counter, u64(amount));
  }

  /// Takes `width` from a counter without leaving it under `floor`, and gives the group what `take`
  /// then returns, unless `why_refused` gives a status other than `ok`. That may also narrow the width.
  ///
  /// After a miss a caller only reads, until the other misses have been added back too. Otherwise a
  /// crowd that keeps retrying would hold the counter down, and nobody would ever be admitted.
  template <class Group, class WhyRefused, class Take>
  WAVEQUEUE_DEVICE static u64 admit(const Group& group, u64* counter, i64& width, i64 floor, WhyRefused why_refused,
                                    Take take) {
    bool may_fit = true;
    return detail::elect_until(group, [&](u64) {
      if (may_fit) {
        if (i64(add(counter, -width)) - width >= floor) return take();
        add(counter, width);
      }
      i64 level = i64(platform::load<Order::relaxed, S>(counter));
      if (level >= floor && level - width < floor) {
        if (Status why = why_refused(); why != Status::ok) return detail::refuse(why);
      }
      may_fit = level - width >= floor;
      if (!may_fit) platform::found_nothing();
      return detail::not_yet;
    });
  }

  template <class Group> WAVEQUEUE_DEVICE u64 reserve_room(const Group& group, i64 width) const {
    auto why_refused = [&] {
      if (ring.limit() != detail::no_limit) return ring.ending();
      // Acquire: keeps this load before the next, so the depth is not overstated.
      // Unchecked: it pairs with no release, and only decides between `full` and another round.
      u64 tail = platform::load<Order::acquire, S>(ring.tail);
      u64 head = platform::load<Order::relaxed, S>(ring.head);
      if (tail & detail::closed_bit) return ring.ending();
      return tail + width > head + capacity() ? Status::full : Status::ok;
    };
    return admit(group, room, width, -i64(capacity()), why_refused, [&] {
      u64 base = add(ring.tail, width);
      add(base & detail::closed_bit ? room : stock, width);
      return base;
    });
  }

  /// Why `width` items cannot be had, or `ok`. It narrows `width` to a closed queue's last items.
  WAVEQUEUE_DEVICE Status why_too_few(i64& width) const {
    u64 limit = ring.limit();
    // Acquire: keeps this load before the next, so the depth is not understated.
    // Unchecked: it pairs with no release, and only decides between `empty` and another round.
    u64 head = platform::load<Order::acquire, S>(ring.head);
    if (limit == detail::no_limit) {
      u64 tail = platform::load<Order::relaxed, S>(ring.tail);
      return tail < head + width ? Status::empty : Status::ok;
    }
    if (head >= limit) return ring.ending();
    if (limit < head + width) width = i64(limit - head);
    return Status::ok;
  }

  /// One attempt to draw up to `most` tickets, and as many as `width` then says. It subtracts only what it
  /// has seen in the stock, so idle consumers only read.
  WAVEQUEUE_DEVICE u64 reserve_some(i64 most, i64& width) const {
    i64 level = i64(platform::load<Order::relaxed, S>(stock)), one = 1;
    if (level <= 0) {
      if (Status why = why_too_few(one); why != Status::ok) return detail::refuse(why);
      platform::found_nothing();
      return detail::not_yet;
    }
    i64 asked = level < most ? level : most;
    level = i64(add(stock, -asked));
    width = level < 0 ? 0 : level < asked ? level : asked;
    if (width < asked) add(stock, asked - width);
    if (!width) return detail::not_yet;
    u64 base = add(ring.head, width);
    add(room, width);
    return base;
  }

  template <class Group> WAVEQUEUE_DEVICE u64 reserve_items(const Group& group, const i64 wanted) const {
    i64 width = wanted;
    auto why_refused = [&] { return why_too_few(width); };
    return admit(group, stock, width, 0, why_refused, [&] {
      u64 base = add(ring.head, width);
      add(room, width);
      // A closed queue's last items go to a group that is too wide for them. With the bit, `pop` stops at the end.
      return width < wanted ? base | detail::closed_bit : base;
    });
  }
};

}  // namespace wavequeue

#endif
