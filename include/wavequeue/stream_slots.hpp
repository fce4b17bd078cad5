// The two kinds of stream to the host, which differ only in how an item lies in its slot.
#ifndef WAVEQUEUE_STREAM_SLOTS_HPP
#define WAVEQUEUE_STREAM_SLOTS_HPP

#include "slot.hpp"

namespace wavequeue {

/// A host that gets an item also sees what its lane wrote before the push. That takes a system fence.
struct Ordered {};
/// A push orders nothing: the host may get an item before anything else that the kernel wrote. It is
/// for commands that are complete in themselves.
struct Relaxed {};

namespace detail {

template <class T, class Kind> struct StreamSlots;

/// Invariant: a slot's stamp is lap + 1 once it holds that lap's item.
template <class T> struct StreamSlots<T, Ordered> {
  using Stamp = u32;
  static constexpr u32 stamps_each = 1;
  static constexpr u32 item_tag = 0;

  template <u32 N> WAVEQUEUE_DEVICE static void write(Stamp* stamps, Slot<T>* slots, Laps laps, Stripe tickets, const T* items) {
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < N; ++k) platform::put(&slots[laps.slot(tickets[k])], Slot<T>{items[k]});
    publish<N>(stamps, laps, tickets);
  }

  template <u32 N> WAVEQUEUE_DEVICE static void publish(Stamp* stamps, Laps laps, Stripe tickets) {
    // Release: pairs with the host's load of each stamp.
    platform::fence<Order::release, Scope::system>();
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < N; ++k) {
      platform::store<Order::relaxed, Scope::system>(&stamps[laps.slot(tickets[k])], laps.lap(tickets[k]) + 1);
    }
  }
};

/// The item travels in its stamps: each is a word with 7 bytes of it. So the words may land in any order,
/// and no store of more than 8 bytes need be atomic. Only the host touches the slots, to unpack items there.
///
/// Invariant: a word's top byte is that of lap + 1 once it holds its part of that lap's item.
template <class T> struct StreamSlots<T, Relaxed> {
  using Stamp = u64;
  static constexpr u32 part_bits = 56, parts = (8 * sizeof(T) + part_bits - 1) / part_bits;
  /// Padded, so that the words go in aligned pairs.
  static constexpr u32 stamps_each = parts == 1 ? 1 : parts + parts % 2;
  static constexpr u32 item_tag = 1u << 31;

  template <u32 N> WAVEQUEUE_DEVICE static void write(Stamp* stamps, Slot<T>*, Laps laps, Stripe tickets, const T* items) {
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < N; ++k) {
      u64* words = &stamps[u64(laps.slot(tickets[k])) * stamps_each];
      u64 item[item_words] = {};
      platform::copy_bytes<sizeof(T)>(item, &items[k]);
      auto word = [&](u32 part) { return stamp(laps, tickets[k]) | part_of(item, part); };
      WAVEQUEUE_UNROLL
      for (u32 part = 0; part + 1 < parts; part += 2) platform::store_pair(&words[part], word(part), word(part + 1));
      if (parts % 2) platform::store<Order::relaxed, Scope::system>(&words[parts - 1], word(parts - 1));
    }
  }

  /// The top byte of each of the ticket's words.
  WAVEQUEUE_ANYWHERE static u64 stamp(Laps laps, u64 ticket) { return u64(laps.lap(ticket) + 1) << part_bits; }

 private:
  /// The words that hold an item's bytes as they are, and one more for `part_of` to read beyond them.
  static constexpr u32 item_words = (sizeof(T) + 7) / 8 + 1;

  WAVEQUEUE_DEVICE static u64 part_of(const u64 (&item)[item_words], u32 part) {
    u32 word = part * part_bits / 64, shift = part * part_bits % 64;
    return (item[word] >> shift | (shift ? item[word + 1] << (64 - shift) : 0)) & ((u64(1) << part_bits) - 1);
  }
};

}  // namespace detail
}  // namespace wavequeue

#endif
