// What every stamped ring shares: its slots, its tickets, and how a group divides a reservation.
//
// Tickets count from 0. Ticket t is slot t mod capacity, on lap t / capacity, at position t + 1.
#ifndef WAVEQUEUE_SLOT_HPP
#define WAVEQUEUE_SLOT_HPP

#include "outcome.hpp"
#include "wait.hpp"

namespace wavequeue::detail {

/// An item, as aligned as its size allows, so that it moves in the widest loads and stores.
template <class T> struct alignas(T) alignas(sizeof(T) % 16 ? sizeof(T) & (0 - sizeof(T)) : 16) Slot {
  static_assert(__is_trivially_copyable(T), "an item must be trivially copyable");
  static_assert(alignof(T) <= 128, "an item may be aligned to 128 bytes at most");
  T item;
};

/// The distance between counters, each of which then has a line and its atomic unit to itself.
constexpr u64 counter_spacing = 4096;

/// Set in a ticket counter by a close, and so in every later ticket. In a count, it says that the count is final.
constexpr u64 closed_bit = u64(1) << 63;
/// Marks what a leader broadcasts as a Status, in place of a ticket.
constexpr u64 refused_bit = u64(1) << 62;

WAVEQUEUE_DEVICE u64 refuse(Status status) { return refused_bit | u32(status); }
WAVEQUEUE_DEVICE Outcome refused(u64 word) { return {Status(u32(word)), 0, 0}; }

/// A capacity, which is a power of two, and the size of the items that the slots were made for. A
/// `tag` in the size tells apart two layouts of the same items.
struct Laps {
  u32 shift, item_bytes;

  /// Rounds `capacity` up to a power of two, which is 2^31 at most.
  template <class T> WAVEQUEUE_ANYWHERE static Laps of(u64 capacity, u32 tag = 0) {
    u32 shift = 0;
    while (shift < 31 && u64(1) << shift < capacity) ++shift;
    return {shift, u32(sizeof(T)) | tag};
  }
  /// Whether a call may move `width` items of T, if it may move `most`.
  template <class T> WAVEQUEUE_DEVICE Status check(u32 width, u32 most, u32 tag = 0) const {
    return item_bytes != (sizeof(T) | tag) ? Status::wrong_item : width > most ? Status::too_wide : Status::ok;
  }
  WAVEQUEUE_ANYWHERE u32 capacity() const { return 1u << shift; }
  WAVEQUEUE_ANYWHERE u32 slot(u64 ticket) const { return u32(ticket) & (capacity() - 1); }
  WAVEQUEUE_ANYWHERE u32 lap(u64 ticket) const { return u32(ticket >> shift); }
};

/// One lane's tickets. A group's items are striped, so that neighbours touch neighbouring slots.
struct Stripe {
  u64 first;
  u32 stride;

  template <class Group>
  WAVEQUEUE_DEVICE Stripe(const Group& group, u64 base) : first(base + group.rank()), stride(group.size()) {}
  WAVEQUEUE_DEVICE u64 operator[](u32 k) const { return first + k * stride; }

  /// How many of the first N are below `limit`.
  template <u32 N> WAVEQUEUE_DEVICE u32 below(u64 limit) const {
    u32 count = 0;
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < N; ++k) count += (*this)[k] < limit;
    return count;
  }
  WAVEQUEUE_DEVICE Outcome moved(u32 count, Status status = Status::ok) const {
    return {status, count, count ? (*this)[count - 1] + 1 : 0};
  }
};

}  // namespace wavequeue::detail

#endif
