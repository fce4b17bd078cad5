// A pool of wave-sized buffers in device memory, leased first come, first served, as in src/pool.rs.
//
// The bases that are not leased lie in a stamped ring. A taker and a giver each draw a ticket, and meet
// in its slot: ticket t gets the t-th base that was given, and waits for no other taker. A slot is one
// word, with the base under a stamp that is 2 * lap while it is empty and 2 * lap + 1 while it is full.
//
// Invariant: until an abort, the base of each buffer is either in the ring, or held by leases whose
// number is in `holders`. The last of them to be released puts it back.
#ifndef WAVEQUEUE_POOL_HPP
#define WAVEQUEUE_POOL_HPP

#include "deadline.hpp"
#include "slot.hpp"

namespace wavequeue {
namespace detail {

/// The words of a pool. Zeroes are an empty pool.
struct PoolState {
  /// An end's next ticket, with a line and its atomic unit to itself.
  struct End {
    u64 next;
    char padding[counter_spacing - 8];
  };
  End take, give;
  /// Once it is not zero, every `take` that would wait gives `aborted`.
  alignas(128) u64 aborted;
};

/// A slot of the ring. It has a sector of the cache to itself, so that its waiters slow down no other slot's.
struct alignas(32) PoolSlot {
  u64 word;
};

}  // namespace detail

template <class T> class Lease;

/// A handle to a pool, to pass to kernels by value.
template <class T> struct Pool {
  detail::PoolState* state;
  /// As many as `laps` says, which is at least `capacity`.
  detail::PoolSlot* ring;
  /// A word for each buffer.
  u32* holders;
  /// `capacity * width` cells.
  T* cells;
  u32 capacity, width;
  detail::Laps laps;

  /// The device memory for `capacity` buffers of `width` cells: at most 2^31 buffers, and under 2^32 cells.
  WAVEQUEUE_ANYWHERE static u64 bytes(u32 capacity, u32 width) { return cells_offset(capacity) + sizeof(T) * capacity * width; }
  /// The pool in `memory`, which is aligned to 128 bytes and was zeroed before its first use.
  WAVEQUEUE_ANYWHERE static Pool at(void* memory, u32 capacity, u32 width) {
    static_assert(alignof(T) <= 128, "a cell may be aligned to 128 bytes at most");
    auto laps = detail::Laps::of<T>(capacity);
    auto* state = static_cast<detail::PoolState*>(memory);
    auto* ring = reinterpret_cast<detail::PoolSlot*>(state + 1);
    auto* cells = reinterpret_cast<T*>(static_cast<char*>(memory) + cells_offset(capacity));
    return {state, ring, reinterpret_cast<u32*>(ring + laps.capacity()), cells, capacity, width, laps};
  }

  /// Adds the buffer at `base`, a multiple of the width that has not been added before. One lane calls
  /// it. A pool that Rust owns is filled from there.
  WAVEQUEUE_DEVICE void fill(u32 base) const { give(base); }

  /// Waits for a buffer, and gives each member of `group` its cell at `base + rank`.
  template <class Group> WAVEQUEUE_DEVICE Lease<T> take(const Group& group) const {
    u64 ticket = 0;
    return lease(group, [&](u64 round) {
      if (round == 1) ticket = draw(state->take);
      if (u64 word = read(ticket); stamp_of(word) == empty(ticket) + 1) return pop(ticket, word);
      if (is_aborted(round)) return pack(Status::aborted);
      platform::found_nothing();
      return detail::not_yet;
    });
  }

  /// Like `take`, but gives `timed_out` if there is no buffer at the deadline. It holds no place in
  /// line, so callers without a deadline go first.
  template <class Group> WAVEQUEUE_DEVICE Lease<T> take(const Group& group, Deadline deadline) const {
    return lease(group, [&](u64 round) {
      bool is_late = deadline.has_passed();
      u64 taken = try_pop();
      if (status_of(taken) == Status::ok) return taken;
      if (is_late && status_of(taken) == Status::empty) return pack(Status::timed_out);
      if (is_aborted(round)) return pack(Status::aborted);
      if (is_late) platform::found_nothing();
      return detail::not_yet;
    });
  }

  /// Like `take`, but gives `empty`, or `busy` if another call is in its way, instead of waiting.
  template <class Group> WAVEQUEUE_DEVICE Lease<T> try_take(const Group& group) const {
    return lease(group, [&](u64) { return try_pop(); });
  }

 private:
  friend class Lease<T>;
  using End = detail::PoolState::End;

  WAVEQUEUE_ANYWHERE static u64 cells_offset(u64 capacity) {
    u64 slots = detail::Laps::of<T>(capacity).capacity();
    return sizeof(detail::PoolState) + (sizeof(detail::PoolSlot) * slots + 4 * capacity + 127) / 128 * 128;
  }

  /// A status and a base in one word, for the leader to broadcast.
  WAVEQUEUE_DEVICE static u64 pack(Status status, u32 base = 0) { return u64(status) << 32 | base; }
  WAVEQUEUE_DEVICE static Status status_of(u64 word) { return Status(word >> 32); }

  template <class Group, class Take> WAVEQUEUE_DEVICE Lease<T> lease(const Group& group, Take take) const {
    detail::converge(group);
    u64 result = detail::elect_until(group, [&](u64 round) {
      if (Status why = laps.check<T>(group.size(), width); why != Status::ok) return pack(why);
      u64 taken = take(round);
      if (status_of(taken) == Status::ok) {
        platform::store<Order::relaxed, Scope::device>(holders + u32(taken) / width, group.size());
      }
      return taken;
    });
    // Passes the leader's acquire and its count of holders on to the other members.
    group.sync();
    return Lease<T>(*this, status_of(result), u32(result), group.rank(), group.size());
  }

  WAVEQUEUE_DEVICE static u64 draw(End& end) { return platform::fetch_add<Order::relaxed, Scope::device>(&end.next, 1); }
  WAVEQUEUE_DEVICE static u64 peek(const End& end) { return platform::load<Order::relaxed, Scope::device>(&end.next); }

  WAVEQUEUE_DEVICE u64* slot(u64 ticket) const { return &ring[laps.slot(ticket)].word; }
  WAVEQUEUE_DEVICE u64 read(u64 ticket) const { return platform::load<Order::relaxed, Scope::device>(slot(ticket)); }
  WAVEQUEUE_DEVICE static u32 stamp_of(u64 word) { return u32(word >> 32); }
  /// The stamp of a slot that waits for this ticket's giver.
  WAVEQUEUE_DEVICE u32 empty(u64 ticket) const { return 2 * laps.lap(ticket); }

  WAVEQUEUE_DEVICE bool is_aborted(u64 round) const {
    return round % platform::rounds_per_check == 0 && platform::load<Order::relaxed, Scope::device>(&state->aborted);
  }

  /// Takes the base in `word`, which was read from the slot of the caller's ticket.
  WAVEQUEUE_DEVICE u64 pop(u64 ticket, u64 word) const {
    // Acquire: pairs with the store in `give`.
    platform::fence<Order::acquire, Scope::device>();
    platform::store<Order::relaxed, Scope::device>(slot(ticket), u64(empty(ticket) + 2) << 32);
    return pack(Status::ok, u32(word));
  }

  /// Draws the next ticket only if its base is there.
  WAVEQUEUE_DEVICE u64 try_pop() const {
    u64 ticket = peek(state->take), word = read(ticket);
    if (stamp_of(word) != empty(ticket) + 1) return pack(peek(state->give) > ticket ? Status::busy : Status::empty);
    u64 next = platform::compare_exchange<Order::relaxed, Scope::device>(&state->take.next, ticket, ticket + 1);
    return next == ticket ? pop(ticket, word) : pack(Status::busy);
  }

  /// The ring has room for every base, so this waits only for a taker that holds the slot's last ticket
  /// and is about to empty it. After an abort that taker may have left, and the base then stays out.
  WAVEQUEUE_DEVICE void give(u32 base) const {
    u64 ticket = draw(state->give);
    detail::each_until(Lane(), [&](u32 round) {
      if (stamp_of(read(ticket)) == empty(ticket)) {
        // Release: pairs with the fence in `pop`.
        platform::store<Order::release, Scope::device>(slot(ticket), u64(empty(ticket) + 1) << 32 | base);
        return true;
      }
      if (is_aborted(round)) return true;
      platform::found_nothing();
      return false;
    });
  }

  /// Releases the caller's lease, one of the `issued` on this buffer. Lanes that do so together act as one.
  WAVEQUEUE_DEVICE void drop_holder(u32 base, u32 issued) const {
    u32* count = holders + base / width;
    Wave together(platform::active_peers(u64(count)));
    // Passes each lane's last access on to the leader.
    together.sync();
    if (!together.is_leader()) return;
    if (together.size() == issued) {
      platform::store<Order::relaxed, Scope::device>(count, 0);
    } else {
      // Acquire and release: pairs with the same decrement in the buffer's other leases, so that the base
      // goes back after every lane's last access.
      if (platform::fetch_add<Order::acq_rel, Scope::device>(count, 0 - together.size()) != together.size()) return;
    }
    give(base);
  }
};

/// One lane's cell in a pool, or the reason why it has none. The lanes of a group may part: their
/// buffer goes back when the last of their leases is released or goes out of scope.
template <class T> class Lease {
 public:
  WAVEQUEUE_DEVICE Lease(Lease&& other)
      : pool_(other.pool_), status_(other.status_), base_(other.base_), issued_(other.issued_), cell_(other.cell_) {
    other.cell_ = nullptr;
  }
  // It may unwind under a model checker.
  WAVEQUEUE_DEVICE ~Lease() noexcept(false) { release(); }

  WAVEQUEUE_DEVICE explicit operator bool() const { return cell_ != nullptr; }
  /// `ok`, or why the pool refused.
  WAVEQUEUE_DEVICE Status status() const { return status_; }
  /// The buffer's base, as the leader broadcast it.
  WAVEQUEUE_DEVICE u32 base() const { return base_; }
  /// The cell at `base + rank`. Null if the pool refused, and after `release`.
  WAVEQUEUE_DEVICE T* get() const { return cell_; }
  WAVEQUEUE_DEVICE T& operator*() const { return *cell_; }
  WAVEQUEUE_DEVICE T* operator->() const { return cell_; }

  /// Gives up the cell. A second call does nothing.
  WAVEQUEUE_DEVICE void release() {
    if (!cell_) return;
    cell_ = nullptr;
    pool_.drop_holder(base_, issued_);
  }

 private:
  friend struct Pool<T>;

  WAVEQUEUE_DEVICE Lease(const Pool<T>& pool, Status status, u32 base, u32 rank, u32 issued)
      : pool_(pool), status_(status), base_(base), issued_(issued),
        cell_(status == Status::ok ? pool.cells + base + rank : nullptr) {}

  Pool<T> pool_;
  Status status_;
  /// The buffer, and the number of leases that were issued on it.
  u32 base_, issued_;
  T* cell_;
};

}  // namespace wavequeue

#endif
