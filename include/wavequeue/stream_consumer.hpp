// The device's end of a stream from the host.
//
// Each 8-byte word of a slot holds 4 bytes of the item under a stamp of its own, so the proof that
// an item has come needs no trip over the bus. An item of 4 or 8 bytes takes one load.
// Invariant: a word's stamp is lap + 1 once it holds its part of that lap's item, and a slot's
// receipt is lap + 1 once that item is handled. Only then does the host write the slot again.
#ifndef WAVEQUEUE_STREAM_CONSUMER_HPP
#define WAVEQUEUE_STREAM_CONSUMER_HPP

#include "slot.hpp"

namespace wavequeue {

/// A handle, to pass to a kernel by value. Any number of groups pop, each for half the capacity at
/// most. A waiting lane polls over the bus, so a few waves should wait, not a whole grid.
template <class T> struct StreamConsumer {
  /// The next ticket, in device memory.
  u64* head;

  // In pinned host memory. The host writes the first two, and the device the third.
  /// 0 until a close, then closed_bit and the number of items pushed. An abort adds aborted_bit.
  const u64* end;
  const u64* words;
  u32* receipts;

  detail::Laps laps;

  WAVEQUEUE_ANYWHERE u32 capacity() const { return laps.capacity(); }

  /// Pops an item for each member, in rank order, waiting for it. It counts as handled at once.
  template <class Group> WAVEQUEUE_DEVICE Outcome pop(const Group& group, T& item) const {
    Outcome outcome = receive(group, item);
    if (outcome) acknowledge<Order::relaxed>(outcome.position - 1);
    return outcome;
  }

  /// Like pop, but passes the item to `handle`. It counts as handled when that returns, and the
  /// host's `wait_handled` and `quiet` then see what it wrote.
  template <class Group, class Handle> WAVEQUEUE_DEVICE Outcome read(const Group& group, Handle handle) const {
    T item;
    Outcome outcome = receive(group, item);
    if (!outcome) return outcome;
    handle(static_cast<const T&>(item));
    // Release: pairs with the host's load of the receipt.
    acknowledge<Order::release>(outcome.position - 1);
    return outcome;
  }

 private:
  static constexpr u32 parts = (sizeof(detail::Slot<T>) + 3) / 4;
  static constexpr u64 aborted_bit = u64(1) << 62;

  template <Order O> WAVEQUEUE_DEVICE void acknowledge(u64 ticket) const {
    platform::store<O, Scope::system>(&receipts[laps.slot(ticket)], laps.lap(ticket) + 1);
  }

  template <class Group> WAVEQUEUE_DEVICE Outcome receive(const Group& group, T& item) const {
    if (Status why = laps.check<T>(group.size(), capacity() / 2); why != Status::ok) return {why, 0, 0};
    u64 base = elect(group, [&] { return platform::fetch_add<Order::relaxed, Scope::device>(head, group.size()); });
    u64 ticket = base + group.rank();
    const u64* slot = &words[u64(laps.slot(ticket)) * parts];
    u64 seen[parts];
    Status status = Status::ok;
    detail::each_until(group, [&](u32 round) {
      u32 differences = 0;
      WAVEQUEUE_UNROLL
      for (u32 part = 0; part < parts; part += 2 - parts % 2) {
        if constexpr (parts % 2) {
          seen[part] = platform::load<Order::relaxed, Scope::system>(&slot[part]);
        } else {
          platform::load_pair(&slot[part], &seen[part]);
        }
      }
      WAVEQUEUE_UNROLL
      for (u64 word : seen) differences |= u32(word >> 32) ^ (laps.lap(ticket) + 1);
      if (!differences) return true;
      if (round % platform::rounds_per_look == 0) {
        u64 ended = platform::load<Order::relaxed, Scope::system>(end);
        if (ended && ticket >= (ended & ~detail::closed_bit)) status = Status::closed;
        if (ended & aborted_bit) status = Status::aborted;
        if (status != Status::ok) return true;
      }
      platform::found_nothing();
      return false;
    });
    if (status != Status::ok) return {status, 0, 0};
    // Acquire: pairs with the host's store of the slot's last word, for whatever the item refers to.
    platform::fence<Order::acquire, Scope::system>();
    WAVEQUEUE_UNROLL
    for (u32 byte = 0; byte < sizeof(T); ++byte) {
      reinterpret_cast<unsigned char*>(&item)[byte] = static_cast<unsigned char>(seen[byte / 4] >> byte % 4 * 8);
    }
    return {Status::ok, 1, ticket + 1};
  }
};

}  // namespace wavequeue

#endif
