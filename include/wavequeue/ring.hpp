// A stamped ring in device memory. Its callers draw the tickets, and it moves their items.
//
// Invariant: a slot's stamp is 2 * lap while it waits for that lap's producer, and 2 * lap + 1 while
// it waits for the consumer. Whoever holds the ticket that it names owns the slot, and moves the
// stamp on. So zeroed memory is an empty ring.
//
// A lane waits for all its slots before it uses one. No reservation is wider than half the ring, so
// each waits only for reservations that lie wholly before it, and waits never form a cycle.
#ifndef WAVEQUEUE_RING_HPP
#define WAVEQUEUE_RING_HPP

#include "slot.hpp"

namespace wavequeue::detail {

/// Which stamp of a lap a caller waits for.
enum class Side : u32 { producer, consumer };

/// The bits of a ring's `request`. The host sets one by a copy to its half of the word.
constexpr u64 close_request = 1;
constexpr u64 abort_request = u64(1) << 32;

/// The limit of a ring that is not closed.
constexpr u64 no_limit = ~u64(0);

/// `Waits` says whether producers may hold tickets for slots that no consumer is yet bound to free.
/// `S` is the scope that holds all its callers.
template <class T, bool Waits, Scope S = Scope::device> struct Ring {
  /// The producers' and the consumers' next tickets.
  u64* tail;
  u64* head;
  /// 0 until a close, then closed_bit and the number of items that will ever be pushed.
  u64* end;
  u64* request;
  u32* stamps;
  Slot<T>* slots;
  Laps laps;

  /// A large item has a whole group polling its stamp. Such stamps have a line each, or the polls would hold up the stores.
  static constexpr u64 stamp_stride = sizeof(T) < 1024 ? 1 : 32;

  WAVEQUEUE_ANYWHERE static u64 slot_count(u64 capacity) { return Laps::of<T>(capacity).capacity(); }
  WAVEQUEUE_ANYWHERE static u64 slots_offset(u64 capacity) {
    return 5 * counter_spacing + (4 * stamp_stride * slot_count(capacity) + 127) / 128 * 128;
  }
  WAVEQUEUE_ANYWHERE static u64 bytes(u64 capacity) { return slots_offset(capacity) + sizeof(T) * slot_count(capacity); }
  /// The first five lines are counters. The ring uses three, and leaves two to its caller.
  WAVEQUEUE_ANYWHERE static u64* counter(void* memory, u32 line) {
    return static_cast<u64*>(memory) + line * counter_spacing / 8;
  }
  WAVEQUEUE_ANYWHERE static Ring at(void* memory, u64 capacity) {
    return {counter(memory, 0),
            counter(memory, 1),
            counter(memory, 2),
            counter(memory, 2) + 1,
            reinterpret_cast<u32*>(counter(memory, 5)),
            reinterpret_cast<Slot<T>*>(static_cast<char*>(memory) + slots_offset(capacity)),
            Laps::of<T>(capacity)};
  }

  WAVEQUEUE_DEVICE Status check(u32 width) const { return laps.check<T>(width, laps.capacity() / 2); }

  /// The first closer fixes the end. A consumer that draws its ticket later frees no slot, so the end is
  /// at most a lap past the head. A producer whose ticket lies beyond it learns that from `end`.
  WAVEQUEUE_DEVICE void close() const {
    u64 last = platform::fetch_or<Order::relaxed, S>(tail, closed_bit);
    if (last & closed_bit) return;
    if constexpr (Waits) {
      u64 room = platform::fetch_or<Order::relaxed, S>(head, closed_bit) + laps.capacity();
      if (room < last) last = room;
    }
    platform::store<Order::relaxed, S>(end, closed_bit | last);
  }

  WAVEQUEUE_DEVICE void abort() const {
    platform::fetch_or<Order::relaxed, Scope::system>(request, abort_request);
    // Release: pairs with the fence in `ending`, so that whoever sees this close sees its cause.
    platform::fence<Order::release, S>();
    close();
  }

  /// The first ticket that will never be served, or `no_limit`. It also carries out the host's
  /// request to close, for a grid that leaves no room to launch anything beside it.
  WAVEQUEUE_DEVICE u64 limit() const {
    u64 requested = platform::load<Order::relaxed, Scope::system>(request);
    u64 ended = platform::load<Order::relaxed, S>(end);
    if (requested && !ended) {
      close();
      ended = platform::load<Order::relaxed, S>(end);
    }
    if (requested & abort_request) return 0;
    return ended ? ended & ~closed_bit : no_limit;
  }

  /// Why a ring that has ended refuses.
  WAVEQUEUE_DEVICE Status ending() const {
    // Acquire: pairs with the fence in `abort`.
    platform::fence<Order::acquire, S>();
    bool aborted = platform::load<Order::relaxed, Scope::system>(request) & abort_request;
    return aborted ? Status::aborted : Status::closed;
  }

  /// The tickets that producers have drawn and consumers have not, up to the capacity.
  WAVEQUEUE_DEVICE u32 len() const {
    u64 first = platform::load<Order::relaxed, S>(head), next = platform::load<Order::relaxed, S>(tail);
    return len_of(first, next, platform::load<Order::relaxed, S>(end));
  }
  WAVEQUEUE_ANYWHERE u32 len_of(u64 first, u64 next, u64 ended) const {
    i64 count = i64((ended ? ended : next) & ~closed_bit) - i64(first & ~closed_bit);
    return count < 0 ? 0 : count < i64(laps.capacity()) ? u32(count) : laps.capacity();
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome push(const Group& group, u64 base, const T* items) const {
    if (base & closed_bit) return {ending(), 0, 0};
    return move<Side::producer, N>(group, Stripe(group, base), N, true,
                                   [&](u32 k, Slot<T>* slot) { platform::put(slot, Slot<T>{items[k]}); });
  }

  template <u32 N, class Group> WAVEQUEUE_DEVICE Outcome pop(const Group& group, u64 base, T* items) const {
    Stripe tickets(group, base & ~closed_bit);
    bool is_open = !(base & closed_bit);
    u32 count = N;
    if (!is_open) {
      each_until(group, [&](u32) {
        u64 known = limit();
        if (known == no_limit) platform::found_nothing();
        count = tickets.below<N>(known);
        return known != no_limit;
      });
    }
    return take<N>(group, tickets, count, is_open, items);
  }

  /// Pops the items of the first `count` tickets.
  template <u32 N, class Group>
  WAVEQUEUE_DEVICE Outcome take(const Group& group, Stripe tickets, u32 count, bool frees_slots, T* items) const {
    return move<Side::consumer, N>(group, tickets, count, frees_slots,
                                   [&](u32 k, Slot<T>* slot) { items[k] = platform::get(slot).item; });
  }

  /// Waits for the slot of one ticket, which the whole group shares, and has every member call `use` on it.
  template <Side side, class Group, class Use> WAVEQUEUE_DEVICE Outcome share(const Group& group, u64 drawn, Use use) const {
    bool is_open = !(drawn & closed_bit);
    if (!is_open && side == Side::producer) return {ending(), 0, 0};
    Stripe ticket(Lane(), drawn & ~closed_bit);
    u32 count = 1;
    auto attempt = [&](u64 round) -> u64 {
      if (!has_turn<side, 1>(ticket, count, u32(round))) return not_yet;
      // Acquire: pairs with the release in the slot's previous owner.
      platform::fence<Order::acquire, S>();
      return count;
    };
    u64 is_served = elect_until(group, attempt, [&](u64 has_slot) {
      if (!has_slot) return;
      // The barriers pass the leader's acquire on to the members, and their accesses on to its release.
      group.sync();
      use(slots[laps.slot(ticket[0])].item);
      group.sync();
      if (!group.is_leader() || !is_open) return;
      // Release: pairs with the acquire in the slot's next owner.
      platform::store<Order::release, S>(stamp_of(ticket[0]), turn<side>(ticket[0]) + 1);
    });
    return is_served ? ticket.moved(1) : Outcome{ending(), 0, 0};
  }

  WAVEQUEUE_DEVICE u32* stamp_of(u64 ticket) const { return &stamps[laps.slot(ticket) * stamp_stride]; }
  template <Side side> WAVEQUEUE_DEVICE u32 turn(u64 ticket) const { return 2 * laps.lap(ticket) + u32(side); }

  /// Whether the slots of the first `count` tickets are the caller's. It cuts `count` at the ring's end.
  template <Side side, u32 N> WAVEQUEUE_DEVICE bool has_turn(Stripe tickets, u32& count, u32 round) const {
    u32 differences = 0;
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < N; ++k) {
      const u32* stamp = stamp_of(tickets[k]);
      if (k < count) differences |= platform::load<Order::relaxed, S>(stamp) ^ turn<side>(tickets[k]);
    }
    if (!differences) return true;
    u32 wanted = round % platform::rounds_per_check ? count : tickets.below<N>(limit());
    if (wanted < count) {
      count = wanted;
    } else {
      platform::found_nothing();
    }
    return false;
  }

  /// Waits for the slots of the first `count` tickets, and calls `copy` on those that it gets.
  template <Side side, u32 N, class Group, class Copy>
  WAVEQUEUE_DEVICE Outcome move(const Group& group, Stripe tickets, u32 count, bool moves_stamps, Copy copy) const {
    auto attempt = [&](u32 round) { return has_turn<side, N>(tickets, count, round); };
    each_until(group, attempt, [&] {
      // Acquire: pairs with the release below, in each slot's previous owner.
      platform::fence<Order::acquire, S>();
      WAVEQUEUE_UNROLL
      for (u32 k = 0; k < N; ++k) {
        if (k < count) copy(k, &slots[laps.slot(tickets[k])]);
      }
      // Release: pairs with the acquire above, in each slot's next owner.
      platform::fence<Order::release, S>();
      WAVEQUEUE_UNROLL
      for (u32 k = 0; k < N; ++k) {
        u32* stamp = stamp_of(tickets[k]);
        if (k < count && moves_stamps) platform::store<Order::relaxed, S>(stamp, turn<side>(tickets[k]) + 1);
      }
    });
    return tickets.moved(count, count == N ? Status::ok : ending());
  }
};

}  // namespace wavequeue::detail

#endif
