// The device's end of a stream from the host.
//
// Each 8-byte word of a slot holds 4 bytes of the item under a stamp of its own, so the load that
// fetches an item also shows that it has come. An item of 4 or 8 bytes takes one load.
// Invariant: a word's stamp is lap + 1 once it holds its part of that lap's item, and a slot's
// receipt is lap + 1 once that item is handled. Only then does the host write the slot again.
//
// Only the group that is first in line polls the host. It shares the host's count through `arrived`, and
// the others read their slots once that has passed their tickets.
// Invariant: nobody leaves with an item before `arrived` has passed its ticket. So the holder of the
// ticket that `arrived` names is still waiting, and reads the host's count.
#ifndef WAVEQUEUE_STREAM_CONSUMER_HPP
#define WAVEQUEUE_STREAM_CONSUMER_HPP

#include "mirror.hpp"

namespace wavequeue {
namespace detail {

/// The words in a slot.
template <class T> constexpr u32 parts_to_device = (sizeof(Slot<T>) + 3) / 4;

}  // namespace detail

/// A handle, to pass to a kernel by value. Any number of groups pop, each for half the capacity at most.
///
/// Each call takes a Deadline as an optional last argument. It then holds no place in line, and gives
/// `timed_out` to the whole group unless there is an item for every member, or the stream has ended.
template <class T> struct StreamConsumer {
  // In device memory.
  /// The claims of its `Tickets`.
  u64* head;
  /// Two copies of `end`: one for those who hold tickets, and a mirror for those who have yet to draw.
  u64* arrived;
  u64* mirror;

  // In pinned host memory. The host writes the first two, and the device the third.
  /// The number of items pushed. A close adds closed_bit, and an abort aborted_bit too.
  const u64* end;
  const u64* words;
  u32* receipts;

  detail::Laps laps;

  WAVEQUEUE_ANYWHERE u32 capacity() const { return laps.capacity(); }

  /// Pops an item for each member, in rank order, waiting for it. It counts as handled at once.
  template <class Group, class Until = detail::Never>
  WAVEQUEUE_DEVICE Outcome pop(const Group& group, T& item, Until deadline = {}) const {
    return receive(group, item, deadline, [&](const T&, u64 ticket) { acknowledge<Order::relaxed>(ticket); });
  }

  /// Like pop, but passes the item to `handler`. It counts as handled when that returns, and the
  /// host's `wait_handled` and `quiet` then see what it wrote.
  template <class Group, class Handler, class Until = detail::Never>
  WAVEQUEUE_DEVICE Outcome read(const Group& group, Handler handler, Until deadline = {}) const {
    T item;
    return receive(group, item, deadline, [&](const T& received, u64 ticket) {
      handler(received);
      // Release: pairs with the host's load of the receipt.
      acknowledge<Order::release>(ticket);
    });
  }

 private:
  static constexpr u32 parts = detail::parts_to_device<T>;

  /// What `mirror` mirrors. It orders nothing, since each word of an item has its own stamp.
  struct HostCount {
    const u64* end;

    WAVEQUEUE_DEVICE u64 read(u64 = 0, bool = true) const { return platform::load<Order::relaxed, Scope::system>(end); }
  };

  template <Order O> WAVEQUEUE_DEVICE void acknowledge(u64 ticket) const {
    platform::store<O, Scope::system>(&receipts[laps.slot(ticket)], laps.lap(ticket) + 1);
  }

  /// The supply for a `Draw`: the items that have come. Once the stream has ended, no ticket waits for the host.
  template <class Until> struct Stock {
    detail::MirrorWait<HostCount, Until> pushed;

    WAVEQUEUE_DEVICE bool is_known(u64 count) const {
      return count <= detail::count_in(pushed.seen()) || pushed.seen() & detail::final_bits;
    }
    WAVEQUEUE_DEVICE void look_ahead() {
      if (detail::may_pass<Until>) pushed.look();
    }
    WAVEQUEUE_DEVICE bool covers(u64 count) { return is_known(count) || (pushed.look(), is_known(count)); }
    WAVEQUEUE_DEVICE u64 wait_for(u64 count, u64 round) {
      u64 refusal = pushed.reach(count, round);
      return pushed.seen() & detail::final_bits ? 0 : refusal;
    }
    WAVEQUEUE_DEVICE void restart() { pushed.restart(); }
  };

  WAVEQUEUE_DEVICE u64 known_end() const { return platform::load<Order::relaxed, Scope::device>(arrived); }

  /// Waits for an item, puts it in `item`, and calls `finish(item, ticket)`.
  template <class Group, class Until, class Finish>
  WAVEQUEUE_DEVICE Outcome receive(const Group& group, T& item, Until deadline, Finish finish) const {
    if (Status why = laps.check<T>(group.size(), capacity() / 2); why != Status::ok) return {why, 0, 0};
    detail::converge(group);
    u64 known = known_end();
    Stock<Until> stock{{mirror, HostCount{end}, deadline}};
    detail::Draw<Scope::device, Until> draw(head, group.size());
    auto reserve = [&](u64 round) { return draw.attempt(stock, round); };
    Outcome outcome;
    detail::elect_until(group, reserve, [&](u64 base) {
      outcome = base & detail::refused_bit ? detail::refused(base) : collect(group, base, known, item, finish);
    });
    return outcome;
  }

  /// Loads the ticket's slot, and says whether all of its item has come.
  WAVEQUEUE_DEVICE bool load_slot(u64 ticket, u64 (&seen)[parts]) const {
    const u64* slot = &words[u64(laps.slot(ticket)) * parts];
    WAVEQUEUE_UNROLL
    for (u32 part = 0; part < parts; part += 2 - parts % 2) {
      if constexpr (parts % 2) {
        seen[part] = platform::load<Order::relaxed, Scope::system>(&slot[part]);
      } else {
        platform::load_pair(&slot[part], &seen[part]);
      }
    }
    u32 differences = 0;
    WAVEQUEUE_UNROLL
    for (u64 word : seen) differences |= u32(word >> 32) ^ (laps.lap(ticket) + 1);
    return !differences;
  }

  /// The rest of `receive`, for a group with the tickets from `base` on. `known` is a value that `arrived` has had.
  template <class Group, class Finish>
  WAVEQUEUE_DEVICE Outcome collect(const Group& group, u64 base, u64 known, T& item, Finish finish) const {
    u64 ticket = base + group.rank(), seen[parts];
    Status status = Status::ok;
    auto attempt = [&](u32 round) {
      if (round > 1 && detail::count_in(known) < ticket) known = known_end();
      u64 count = detail::count_in(known);
      if (count <= ticket) status = detail::ending_in(known);
      if (status != Status::ok) return true;
      // The count and the slot cross the bus together.
      u64 fresh = count == ticket ? HostCount{end}.read() : 0;
      bool has_come = count >= base && load_slot(ticket, seen);
      if (has_come && fresh <= ticket) fresh = ticket + 1;
      if (fresh > known) {
        platform::fetch_max<Order::relaxed, Scope::device>(arrived, known = fresh);
      } else if (!has_come && (round > 1 || count == ticket)) {
        platform::found_nothing();
      }
      return has_come;
    };
    detail::each_until(group, attempt, [&] {
      if (status != Status::ok) return;
      // Acquire: pairs with the host's store of the slot's last word, for whatever the item refers to.
      platform::fence<Order::acquire, Scope::system>();
      u32 payload[parts];
      WAVEQUEUE_UNROLL
      for (u32 part = 0; part < parts; ++part) payload[part] = u32(seen[part]);
      platform::copy_bytes<sizeof(T)>(&item, payload);
      finish(item, ticket);
    });
    return status == Status::ok ? Outcome{status, 1, ticket + 1} : Outcome{status, 0, 0};
  }
};

}  // namespace wavequeue

#endif
