// How the host reads the slots of a stream from the device, which stream_slots.hpp writes.
//
// Each `receive` looks at the tickets from `ticket` up to `limit`, and returns the first whose item has not
// come. Invariant: the items before that one then lie in their slots. It may write to any slot that it looks
// at, so none of those may hold an item that is not complete.
#ifndef WAVEQUEUE_HOST_SLOTS_HPP
#define WAVEQUEUE_HOST_SLOTS_HPP

#include <cstring>

#include "platform_host.hpp"
#include "stream_slots.hpp"

namespace wavequeue::detail {

/// An ordered stream's stamps are checked this many at a time, with no branch among them.
constexpr u32 stamps_per_block = 16;

/// Starts to fetch a block's items, which the GPU has left in no cache of this core.
template <class T> void prefetch_block(const Slot<T>* slots) {
  constexpr u64 step = 64, bytes = stamps_per_block * (sizeof(T) < step ? sizeof(T) : step);
  for (u64 offset = 0; offset < bytes; offset += step) __builtin_prefetch(reinterpret_cast<const char*>(slots) + offset);
}

/// For an ordered stream.
template <class T> u64 receive(const u32* stamps, Slot<T>* slots, Laps laps, u64 ticket, u64 limit) {
  while (ticket < limit) {
    u32 slot = laps.slot(ticket), stamp = laps.lap(ticket) + 1;
    auto have_come = [&](u32 count) {
      u32 differences = 0;
      // Acquire: pairs with the fence in `StreamSlots::publish`.
      for (u32 k = 0; k < count; ++k) differences |= platform::host_load<Order::acquire>(&stamps[slot + k]) ^ stamp;
      return !differences;
    };
    if (slot % stamps_per_block == 0 && limit - ticket >= stamps_per_block && have_come(stamps_per_block)) {
      prefetch_block(&slots[slot]);
      ticket += stamps_per_block;
      continue;
    }
    // An item lands before its stamp, so its cache miss need not come after the stamp's.
    __builtin_prefetch(&slots[slot]);
    if (!have_come(1)) break;
    ++ticket;
  }
  return ticket;
}

/// Unpacks a relaxed stream's item into its slot, and says whether all of it has come.
template <class T> bool unpack(const u64* stamps, Slot<T>* slots, Laps laps, u64 ticket) {
  using Slots = StreamSlots<T, Relaxed>;
  constexpr u32 part_bits = Slots::part_bits;
  const u64* words = &stamps[u64(laps.slot(ticket)) * Slots::stamps_each];
  auto* bytes = reinterpret_cast<unsigned char*>(&slots[laps.slot(ticket)]);
  u64 expected = Slots::stamp(laps, ticket), differences = 0;
  auto payload = [&](u32 part) {
    u64 word = part < Slots::parts ? platform::host_load<Order::relaxed>(&words[part]) ^ expected : 0;
    differences |= word >> part_bits;
    return word;
  };
  // Any 8 aligned bytes of the item lie in two parts.
  auto bytes_from = [&](u32 byte) {
    u32 part = 8 * byte / part_bits, shift = 8 * byte % part_bits;
    u64 low = payload(part) >> shift;
    return low | payload(part + 1) << (part_bits - shift);
  };
  constexpr u32 rest = sizeof(T) % 8, whole = sizeof(T) - rest;
  for (u32 byte = 0; byte != whole; byte += 8) {
    u64 word = bytes_from(byte);
    std::memcpy(bytes + byte, &word, 8);
  }
  if constexpr (rest != 0) {
    u64 word = bytes_from(whole);
    std::memcpy(bytes + whole, &word, rest);
  }
  return !differences;
}

/// For a relaxed stream.
template <class T> u64 receive(const u64* stamps, Slot<T>* slots, Laps laps, u64 ticket, u64 limit) {
  while (ticket < limit && unpack(stamps, slots, laps, ticket)) ++ticket;
  return ticket;
}

/// The position of the last item from `ticket` up to `limit` whose push has stored a stamp, or else `ticket`.
template <class T, class Stamp> u64 last_stamped(const Stamp* stamps, Laps laps, u64 ticket, u64 limit) {
  using Parts = StreamSlots<T, Relaxed>;
  for (; limit > ticket; --limit) {
    u64 slot = laps.slot(limit - 1);
    if constexpr (sizeof(Stamp) == sizeof(u32)) {
      if (platform::host_load<Order::relaxed>(&stamps[slot]) == laps.lap(limit - 1) + 1) break;
    } else {
      u64 word = platform::host_load<Order::relaxed>(&stamps[slot * Parts::stamps_each]);
      if (!((word ^ Parts::stamp(laps, limit - 1)) >> Parts::part_bits)) break;
    }
  }
  return limit;
}

}  // namespace wavequeue::detail

#endif
