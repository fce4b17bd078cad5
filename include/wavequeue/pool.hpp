// A pool of wave-sized buffers in device memory, leased first come, first served, as in src/pool.rs.
//
// The bases that are not leased lie in a stamped ring. A taker and a giver each draw a ticket, and meet
// in its slot: ticket t gets the t-th base that was given, and waits for no other taker. A slot is one
// word, with the base under a stamp that is 2 * lap while it is empty and 2 * lap + 1 while it is full.
//
// Invariant: until an abort, the base of each buffer is either in the ring, or held by leases whose
// number is in `holders`. A base that is travelling counts as one lease. The last of them to be released puts it back.
#ifndef WAVEQUEUE_POOL_HPP
#define WAVEQUEUE_POOL_HPP

#include "tickets.hpp"

namespace wavequeue {
namespace detail {

/// The words of a pool. Zeroes are an empty pool.
struct PoolState {
  /// The takers' `Tickets`, and the givers' next ticket. Each has its lines and atomic units to itself.
  u64 take[4 * counter_spacing / 8], give[counter_spacing / 8];
  /// Once it is not zero, every `take` that would wait gives `aborted`.
  alignas(128) u64 aborted;
};

/// A slot of the ring. It has a sector of the cache to itself, so that its waiters slow down no other slot's.
struct alignas(32) PoolSlot {
  u64 word;
};

/// Set in a buffer's count of holders from `into_base` until `adopt`.
constexpr u32 travelling_bit = 1u << 31;

}  // namespace detail

template <class Handle> class Control;
template <class T, Scope S = Scope::device> class Lease;

/// A handle to a pool, to pass to kernels by value. If kernels on several GPUs share the pool, all of them
/// use `Scope::system`.
template <class T, Scope S = Scope::device> struct Pool {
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
  /// The same, with `capacity * width` cells of the caller's. `memory` then needs only `bytes(capacity, 0)`.
  WAVEQUEUE_ANYWHERE static Pool over(void* memory, T* cells, u32 capacity, u32 width) {
    Pool pool = at(memory, capacity, width);
    pool.cells = cells;
    return pool;
  }

  /// Adds the buffer at `base`, a multiple of the width that has not been added before. One lane calls
  /// it. A host calls `Control::fill` instead.
  WAVEQUEUE_DEVICE void fill(u32 base) const { give(base); }

  /// Waits for a buffer, and gives each member of `group` its cell at `base + rank`.
  template <class Group> WAVEQUEUE_DEVICE Lease<T, S> take(const Group& group) const { return take_until(group, detail::Never()); }

  /// Like `take`, but gives `timed_out` if there is no buffer at the deadline. It holds no place in
  /// line, so callers without a deadline go first.
  template <class Group> WAVEQUEUE_DEVICE Lease<T, S> take(const Group& group, Deadline deadline) const {
    return take_until(group, deadline);
  }

  /// Like `take`, but gives `empty` instead of waiting. That was true at some moment of the call.
  template <class Group> WAVEQUEUE_DEVICE Lease<T, S> try_take(const Group& group) const { return take_until(group, detail::Now()); }

  /// Turns what `Lease::into_base` gave back into leases, as `take` would issue them. The group may differ
  /// from the one that gave it up. The leader's `base` counts, and one that is not travelling is `wrong_item`.
  template <class Group> WAVEQUEUE_DEVICE Lease<T, S> adopt(const Group& group, u32 base) const {
    bool is_shared = false;
    u64 result = elect(group, [&] {
      if (Status why = laps.check<T>(group.size(), width); why != Status::ok) return pack(why);
      if (base % width || base / width >= capacity) return pack(Status::wrong_item);
      // Acquire: pairs with the decrement in `drop_holder`, in lanes that kept their leases for a while.
      // Unchecked: in the model the adopter also takes the buffer next, and that take's fence does as much.
      u32 before = platform::fetch_and<Order::acquire, S>(holders + base / width, ~detail::travelling_bit);
      if (!(before & detail::travelling_bit)) return pack(Status::wrong_item);
      platform::fetch_add<Order::relaxed, S>(holders + base / width, group.size() - 1);
      is_shared = before != (detail::travelling_bit | 1);
      return pack(Status::ok, base);
    });
    return issue(group, result, group.broadcast(is_shared) ? 0 : group.size());
  }

  /// The number of buffers that are not leased. It is an estimate while other calls are under way.
  WAVEQUEUE_DEVICE u32 len() const {
    u64 claims = Tickets::peek(state->take);
    return len_of(claims, Tickets::peek(state->give));
  }

 private:
  friend class Lease<T, S>;
  template <class> friend class Control;
  using Tickets = detail::Tickets<S>;

  WAVEQUEUE_ANYWHERE u32 len_of(u64 claims, u64 given) const {
    i64 count = i64(given - detail::count_in(claims));
    return count < 0 ? 0 : count < i64(capacity) ? u32(count) : capacity;
  }

  WAVEQUEUE_ANYWHERE static u64 cells_offset(u64 capacity) {
    u64 slots = detail::Laps::of<T>(capacity).capacity();
    return sizeof(detail::PoolState) + (sizeof(detail::PoolSlot) * slots + 4 * capacity + 127) / 128 * 128;
  }

  /// A status and a base in one word, for the leader to broadcast.
  WAVEQUEUE_DEVICE static u64 pack(Status status, u32 base = 0) { return u64(status) << 32 | base; }
  WAVEQUEUE_DEVICE static Status status_of(u64 word) { return Status(word >> 32); }

  /// The supply for a `Draw`: the bases that have been given.
  template <class Until> struct Stock {
    const Pool& pool;
    Until deadline;
    u64 given = 0;
    bool is_waiting = false;

    WAVEQUEUE_DEVICE void look() { given = Tickets::peek(pool.state->give); }
    WAVEQUEUE_DEVICE void look_ahead() {
      if (detail::may_pass<Until>) look();
    }
    WAVEQUEUE_DEVICE bool covers(u64 count) { return count <= given || (look(), count <= given); }
    WAVEQUEUE_DEVICE u64 wait_for(u64 count, u64 round) {
      if (count <= given) return 0;
      bool is_late = deadline.has_passed();
      // Acquire: keeps the loads that gave `count` before the next, so that the stock is not understated.
      // Unchecked: it pairs with no release, and only decides between a refusal and another round.
      if (is_late) platform::fence<Order::acquire, S>();
      // Waiters poll the slot of the base that they need, so that they do not crowd the givers' counter.
      if (is_late || !is_waiting || int(stamp_of(pool.read(count - 1)) - pool.empty(count - 1)) > 0) look();
      if (count <= given) return 0;
      if (is_late) return detail::refuse(detail::may_wait<Until> ? Status::timed_out : Status::empty);
      if (pool.is_aborted(round)) return detail::refuse(Status::aborted);
      if (is_waiting && !detail::may_pass<Until>) platform::found_nothing();
      is_waiting = true;
      return detail::not_yet;
    }
    WAVEQUEUE_DEVICE void restart() { is_waiting = false; }
  };

  template <class Group, class Until> WAVEQUEUE_DEVICE Lease<T, S> take_until(const Group& group, Until deadline) const {
    detail::converge(group);
    Stock<Until> stock{*this, deadline};
    detail::Draw<S, Until> draw(state->take, 1);
    u64 ticket = detail::not_yet;
    u64 result = detail::elect_until(group, [&](u64 round) {
      if (ticket == detail::not_yet) {
        if (Status why = laps.check<T>(group.size(), width); why != Status::ok) return pack(why);
        ticket = draw.attempt(stock, round);
        if (ticket & detail::refused_bit) return ticket == detail::not_yet ? ticket : pack(detail::refused(ticket).status);
      }
      if (u64 word = read(ticket); stamp_of(word) == empty(ticket) + 1) return pop(ticket, word, group.size());
      if (is_aborted(round)) return pack(Status::aborted);
      platform::found_nothing();
      return detail::not_yet;
    });
    return issue(group, result, group.size());
  }

  /// Each member's lease. `issued` is the number of all the buffer's holders, or 0 if that is not known.
  template <class Group> WAVEQUEUE_DEVICE Lease<T, S> issue(const Group& group, u64 result, u32 issued) const {
    // Passes the leader's acquire and its count of holders on to the other members.
    group.sync();
    return Lease<T, S>(*this, status_of(result), u32(result), group.rank(), issued);
  }

  WAVEQUEUE_DEVICE u64* slot(u64 ticket) const { return &ring[laps.slot(ticket)].word; }
  WAVEQUEUE_DEVICE u64 read(u64 ticket) const { return platform::load<Order::relaxed, S>(slot(ticket)); }
  WAVEQUEUE_DEVICE static u32 stamp_of(u64 word) { return u32(word >> 32); }
  /// The stamp of a slot that waits for this ticket's giver.
  WAVEQUEUE_DEVICE u32 empty(u64 ticket) const { return 2 * laps.lap(ticket); }

  WAVEQUEUE_DEVICE bool is_aborted(u64 round) const {
    return round % platform::rounds_per_check == 0 && platform::load<Order::relaxed, S>(&state->aborted);
  }

  /// Takes the base in `word`, which was read from the slot of the caller's ticket, for `leases` holders.
  WAVEQUEUE_DEVICE u64 pop(u64 ticket, u64 word, u32 leases) const {
    // Acquire: pairs with the store in `give`.
    platform::fence<Order::acquire, S>();
    platform::store<Order::relaxed, S>(slot(ticket), u64(empty(ticket) + 2) << 32);
    platform::store<Order::relaxed, S>(holders + u32(word) / width, leases);
    return pack(Status::ok, u32(word));
  }

  /// The ring has room for every base, so this waits only for a taker that holds the slot's last ticket
  /// and is about to empty it. After an abort that taker may have left, and the base then stays out.
  WAVEQUEUE_DEVICE void give(u32 base) const {
    u64 ticket = Tickets::add(state->give, 1);
    detail::each_until(Lane(), [&](u32 round) {
      if (stamp_of(read(ticket)) == empty(ticket)) {
        // Release: pairs with the fence in `pop`.
        platform::store<Order::release, S>(slot(ticket), u64(empty(ticket) + 1) << 32 | base);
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
    Wave together(platform::active_peers(u64(count) ^ u64(issued) << 52));
    // Passes each lane's last access on to the leader.
    together.sync();
    if (!together.is_leader()) return;
    if (together.size() == issued) {
      platform::store<Order::relaxed, S>(count, 0);
    } else {
      // Acquire and release: pairs with the same decrement in the buffer's other leases, so that the base
      // goes back after every lane's last access.
      if (platform::fetch_add<Order::acq_rel, S>(count, 0 - together.size()) != together.size()) return;
    }
    give(base);
  }
};

/// One lane's cell in a pool, or the reason why it has none. The lanes of a group may part: their
/// buffer goes back when the last of their leases is released or goes out of scope.
template <class T, Scope S> class Lease {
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

  /// Gives up the leases that `group` holds on one buffer, but keeps the buffer out of the pool. Returns its
  /// base, which can travel through a queue until one group passes it to `Pool::adopt`. Any member may send it.
  template <class Group> WAVEQUEUE_DEVICE u32 into_base(const Group& group) {
    if (cell_ && group.is_leader()) {
      platform::fetch_add<Order::relaxed, S>(pool_.holders + base_ / pool_.width, detail::travelling_bit + 1 - group.size());
    }
    u32 base = cell_ ? base_ : ~0u;
    cell_ = nullptr;
    // Passes that, and each member's accesses, on to whichever member sends the base.
    group.sync();
    return base;
  }

 private:
  friend struct Pool<T, S>;

  WAVEQUEUE_DEVICE Lease(const Pool<T, S>& pool, Status status, u32 base, u32 rank, u32 issued)
      : pool_(pool), status_(status), base_(base), issued_(issued),
        cell_(status == Status::ok ? pool.cells + base + rank : nullptr) {}

  Pool<T, S> pool_;
  Status status_;
  /// The buffer, and the number of leases that were issued on it.
  u32 base_, issued_;
  T* cell_;
};

}  // namespace wavequeue

#endif
