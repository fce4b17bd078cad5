// A pool of wave-sized buffers in device memory, lent first come, first served, as in src/pool.rs.
//
// The bases that are not lent lie in a ring with a ticket lock on each end. Each holder of a lock moves
// exactly one base, so the ticket being served is also that end's cursor.
//
// Invariant: the base of each buffer is either in the ring, or held by leases whose number is in
// `holders`. The last of them to be released puts it back.
#ifndef WAVEQUEUE_POOL_HPP
#define WAVEQUEUE_POOL_HPP

#include "outcome.hpp"
#include "wait.hpp"

namespace wavequeue {
namespace detail {

/// The words of a pool, each on a line of its own. Zeroes are an empty pool.
struct PoolState {
  struct End {
    alignas(128) u64 next;
    alignas(128) u64 serving;
  };
  End take, give;
  /// Once it is not zero, every `take` that would wait gives `aborted`.
  alignas(128) u64 aborted;
};

}  // namespace detail

template <class T> class Lease;

/// A handle to a pool, to pass to kernels by value.
template <class T> struct Pool {
  detail::PoolState* state;
  /// `capacity` words each.
  u32 *ring, *holders;
  /// `capacity * width` cells.
  T* cells;
  u32 capacity, width;
  /// The size that the cells were made with.
  u64 cell_bytes;

  /// The device memory for `capacity` buffers of `width` cells, which are under 2^32 in all.
  WAVEQUEUE_ANYWHERE static u64 bytes(u32 capacity, u32 width) { return cells_offset(capacity) + sizeof(T) * capacity * width; }
  /// The pool in `memory`, which is aligned to 128 bytes and was zeroed before its first use.
  WAVEQUEUE_ANYWHERE static Pool at(void* memory, u32 capacity, u32 width) {
    static_assert(alignof(T) <= 128, "a cell may be aligned to 128 bytes at most");
    auto* state = static_cast<detail::PoolState*>(memory);
    auto* ring = reinterpret_cast<u32*>(state + 1);
    auto* cells = reinterpret_cast<T*>(static_cast<char*>(memory) + cells_offset(capacity));
    return {state, ring, ring + capacity, cells, capacity, width, sizeof(T)};
  }

  /// Adds the buffer at `base`, a multiple of the width that has not been added before. One lane calls
  /// it. A pool that Rust owns is filled from there.
  WAVEQUEUE_DEVICE void fill(u32 base) const { give(base); }

  /// Waits for a buffer, and gives each member of `group` its cell at `base + rank`.
  template <class Group> WAVEQUEUE_DEVICE Lease<T> take(const Group& group) const {
    u64 ticket = 0;
    return lend(group, [&](u64 round) {
      if (round == 1) ticket = platform::fetch_add<Order::relaxed, Scope::device>(&state->take.next, 1);
      if (is_served(state->take, ticket) && has_base(ticket)) return pop(ticket);
      if (round % platform::rounds_per_look == 0 && platform::load<Order::relaxed, Scope::device>(&state->aborted)) {
        return answer(Status::aborted);
      }
      platform::found_nothing();
      return detail::not_yet;
    });
  }

  /// Like `take`, but gives `empty`, or `busy` if another caller is in line, instead of waiting.
  template <class Group> WAVEQUEUE_DEVICE Lease<T> try_take(const Group& group) const {
    return lend(group, [&](u64) {
      u64 ticket = serving(state->take);
      if (!has_base(ticket)) return answer(Status::empty);
      u64 next = platform::compare_exchange<Order::relaxed, Scope::device>(&state->take.next, ticket, ticket + 1);
      return next == ticket ? pop(ticket) : answer(Status::busy);
    });
  }

 private:
  friend class Lease<T>;
  using End = detail::PoolState::End;

  WAVEQUEUE_ANYWHERE static u64 cells_offset(u64 capacity) { return sizeof(detail::PoolState) + (8 * capacity + 127) / 128 * 128; }

  /// What a leader broadcasts.
  WAVEQUEUE_DEVICE static u64 answer(Status status, u32 base = 0) { return u64(status) << 32 | base; }

  template <class Group, class Take> WAVEQUEUE_DEVICE Lease<T> lend(const Group& group, Take take) const {
    u64 result = detail::elect_until(group, [&](u64 round) {
      if (cell_bytes != sizeof(T)) return answer(Status::wrong_item);
      u64 taken = group.size() > width ? answer(Status::too_wide) : take(round);
      if (Status(taken >> 32) == Status::ok) {
        platform::store<Order::relaxed, Scope::device>(holders + u32(taken) / width, group.size());
      }
      return taken;
    });
    // Passes the leader's acquire and its count of holders on to the other members.
    group.sync();
    return Lease<T>(*this, Status(result >> 32), u32(result), group.rank());
  }

  WAVEQUEUE_DEVICE static u64 serving(const End& end) {
    // Acquire: pairs with the store in `unlock`.
    return platform::load<Order::acquire, Scope::device>(&end.serving);
  }

  WAVEQUEUE_DEVICE static void unlock(End& end, u64 ticket) {
    // Release: pairs with the load in `serving`, by this end's next holder and by takers.
    platform::store<Order::release, Scope::device>(&end.serving, ticket + 1);
  }

  WAVEQUEUE_DEVICE static bool is_served(const End& end, u64 ticket) { return serving(end) == ticket; }
  WAVEQUEUE_DEVICE bool has_base(u64 ticket) const { return serving(state->give) > ticket; }

  WAVEQUEUE_DEVICE u64 pop(u64 ticket) const {
    u32 base = platform::get(ring + ticket % capacity);
    unlock(state->take, ticket);
    return answer(Status::ok, base);
  }

  /// There is always room, so this waits only for the lock.
  WAVEQUEUE_DEVICE void give(u32 base) const {
    u64 ticket = platform::fetch_add<Order::relaxed, Scope::device>(&state->give.next, 1);
    // The holder's work is inside the loop, so that in lockstep it does not wait for its own wave.
    detail::each_until(Lane(), [&](u32) {
      if (!is_served(state->give, ticket)) {
        platform::found_nothing();
        return false;
      }
      platform::put(ring + ticket % capacity, base);
      unlock(state->give, ticket);
      return true;
    });
  }

  WAVEQUEUE_DEVICE void drop_holder(u32 base) const {
    // Acquire and release: pairs with the same decrement in the buffer's other leases, so that the base
    // goes back after every lane's last access.
    if (platform::fetch_add<Order::acq_rel, Scope::device>(holders + base / width, ~0u) == 1) give(base);
  }
};

/// One lane's cell in a pool, or the reason why it has none. The lanes of a group may part: their
/// buffer goes back when the last of their leases is released or goes out of scope.
template <class T> class Lease {
 public:
  WAVEQUEUE_DEVICE Lease(Lease&& other)
      : pool_(other.pool_), status_(other.status_), base_(other.base_), cell_(other.cell_) {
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
    pool_.drop_holder(base_);
  }

 private:
  friend struct Pool<T>;

  WAVEQUEUE_DEVICE Lease(const Pool<T>& pool, Status status, u32 base, u32 rank)
      : pool_(pool), status_(status), base_(base), cell_(status == Status::ok ? pool.cells + base + rank : nullptr) {}

  Pool<T> pool_;
  Status status_;
  u32 base_;
  T* cell_;
};

}  // namespace wavequeue

#endif
