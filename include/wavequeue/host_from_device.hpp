// The host's end of a stream from the device. stream_producer.hpp is the other.
//
// Invariant: completed <= read <= seen <= completed + capacity. The slots from `completed` up to `seen`
// hold items, and are the host's until it stores a later `completed` in the stream's cursor.
#ifndef WAVEQUEUE_HOST_FROM_DEVICE_HPP
#define WAVEQUEUE_HOST_FROM_DEVICE_HPP

#include <type_traits>

#include "host_blocks.hpp"
#include "host_slots.hpp"
#include "host_wait.hpp"
#include "stream_producer.hpp"

namespace wavequeue {
namespace detail {

/// The byte offsets in the pinned block of a stream to the host, as in src/stream.
template <class T, class Kind> struct ToHost {
  using Stamp = typename StreamSlots<T, Kind>::Stamp;
  static constexpr u64 cursor = 0, aborted = 8, end = line_bytes, stamps = 2 * line_bytes;
  u64 stamp_count, slots, bytes;

  explicit ToHost(u64 capacity)
      : stamp_count(StreamSlots<T, Kind>::stamps_each * checked_capacity(capacity)),
        slots(whole_lines(stamps + sizeof(Stamp) * stamp_count)),
        bytes(whole_lines(slots + sizeof(T) * capacity)) {}
};

}  // namespace detail

namespace host {

/// Reads what kernels push, from one thread at a time. `Kind` is Ordered or Relaxed. It owns nothing, and
/// its destructor touches no memory.
///
/// A read gives the `count` of items and the `position` of the last. With no item, it gives `empty`;
/// `closed` once a kernel has closed the stream; `aborted` after `abort`; or `full` if every slot is
/// pending, so that nothing can come before a `complete`.
///
/// If a handler throws, the items before its own stay read, and the next read starts with its own.
template <class T, class Kind = Ordered> class Consumer {
 public:
  /// The sizes of the blocks. `capacity` is a power of two from 128 to 2^30, or else these throw.
  static u64 pinned_bytes(u64 capacity) { return Layout(capacity).bytes; }
  static u64 device_bytes(u64 capacity) {
    detail::checked_capacity(capacity);
    return detail::tickets_bytes;
  }

  /// An empty stream. Throws std::invalid_argument, having written nothing, if the blocks do not suit.
  Consumer(const Blocks& blocks, u64 capacity)
      : layout_(capacity),
        blocks_(blocks, layout_.bytes, device_bytes(capacity)),
        laps_(detail::Laps::of<T>(capacity, detail::StreamSlots<T, Kind>::item_tag)),
        // No fence holds a relaxed stream's kernels back, so a host that is close behind costs them more.
        pace_(std::is_same_v<Kind, Relaxed> ? capacity : capacity / 4) {
    reset();
  }

  /// The handle to pass to kernels. It stays the same across moves and resets.
  StreamProducer<T, Kind> producer() const {
    return {blocks_.device(0),
            blocks_.device(detail::line_bytes),
            blocks_.device(detail::line_bytes + 8),
            blocks_.mapped<u64>(Layout::cursor),
            blocks_.mapped<u64>(Layout::aborted),
            blocks_.mapped<u64>(Layout::end),
            blocks_.mapped<Stamp>(Layout::stamps),
            blocks_.mapped<Slot>(layout_.slots),
            laps_};
  }

  u32 capacity() const { return laps_.capacity(); }

  /// Calls `handler(item)` for up to `most` items, and then completes them. It does not wait. It throws
  /// std::logic_error while earlier items are pending, since it would complete those too.
  template <class Handler> Outcome try_read(u64 most, Handler&& handler) {
    if (completed_ != read_) detail::fail<std::logic_error>("items are pending: complete them, or use read_pending");
    Outcome outcome;
    try {
      outcome = try_read_pending(most, [&](const T& item, u64) { handler(item); });
    } catch (...) {
      complete(read_);
      throw;
    }
    complete(read_);
    return outcome;
  }

  /// Calls `handler(item, position)` for up to `most` items. Each is then pending: it stays in its slot,
  /// and kernels that wait for it go on waiting, until `complete`. It does not wait.
  template <class Handler> Outcome try_read_pending(u64 most, Handler&& handler) {
    const Slot* slots = blocks_.pinned<Slot>(layout_.slots);
    if (!most) return {Status::ok, 0, 0};
    look(most);
    if (seen_ == read_) return {why_empty(), 0, 0};
    detail::Laps laps = laps_;
    u64 first = read_, end = first + std::min(most, seen_ - first), ticket = first;
    try {
      // If a handler itself reads on, this call leaves the rest to it.
      for (; ticket != end && ticket == read_; ++ticket) {
        // The item counts as read already, so that its handler may complete it.
        read_ = ticket + 1;
        handler(slots[laps.slot(ticket)].item, ticket + 1);
      }
    } catch (...) {
      if (read_ == ticket + 1) read_ = std::max(ticket, completed_);
      throw;
    }
    return {Status::ok, u32(ticket - first), ticket};
  }

  /// Like the `try_` calls, but these wait for an item. While there is none they call `stop()`, and give
  /// `timed_out` if there is still none after it has returned true.
  template <class Handler, class Stop = detail::NeverStop> Outcome read(u64 most, Handler&& handler, Stop&& stop = {}) {
    return wait(stop, [&] { return try_read(most, handler); });
  }
  template <class Handler, class Stop = detail::NeverStop>
  Outcome read_pending(u64 most, Handler&& handler, Stop&& stop = {}) {
    return wait(stop, [&] { return try_read_pending(most, handler); });
  }

  /// Reads until the stream ends, or `stop()` has returned true and all that was pushed before is read. It asks
  /// `stop` after each batch too, so kernels that go on pushing cannot keep it. Gives `ok` after a stop, and
  /// otherwise `closed` or `aborted`.
  ///
  /// A push that began earlier can hold up a finished one. If it is still unfinished after a second, as after
  /// a kernel's fault, this gives `timed_out`, and the items behind it stay in the stream.
  template <class Stop, class Handler> Status drain_until(Stop&& stop, Handler&& handler) {
    bool has_stopped = false;
    auto ask = [&] { return has_stopped || (has_stopped = stop()); };
    do {
      Outcome outcome = read(batch, handler, ask);
      if (!outcome && outcome.status != Status::timed_out) return outcome.status;
    } while (!ask());
    const Stamp* stamps = blocks_.pinned<Stamp>(Layout::stamps);
    for (u64 last = detail::last_stamped<T>(stamps, laps_, read_, completed_ + capacity()); read_ < last;) {
      auto is_overdue = [since = detail::Clock::now()] { return detail::Clock::now() - since > std::chrono::seconds(1); };
      if (Outcome outcome = read(std::min(batch, last - read_), handler, is_overdue); !outcome) return outcome.status;
    }
    return Status::ok;
  }

  /// Completes every item up to `position`. That frees their slots, and kernels that wait for them go on
  /// and see what this thread wrote. A position that is not read yet, or is before the last one
  /// completed, changes nothing and throws std::out_of_range.
  void complete(u64 position) {
    if (position > read_) refuse_completion(position, "only items up to ", read_, " have been read");
    if (position < completed_) refuse_completion(position, "items up to ", completed_, " are complete already");
    if (position == completed_) return;
    // Release: pairs with the load in `HostCursor::handled`.
    platform::host_store<Order::release>(blocks_.pinned<u64>(Layout::cursor), position);
    completed_ = position;
  }

  /// Ends every wait with Status::aborted: the kernels', and this end's. Any thread may call it.
  void abort() {
    // Release: pairs with the load in `HostCursor::read`.
    platform::host_store<Order::release>(blocks_.pinned<u64>(Layout::aborted), 1);
  }

  /// Makes the stream new and empty, while no kernel uses it. The caller zeroes the device block again.
  void reset() {
    for (u64 offset : {Layout::cursor, Layout::aborted, Layout::end}) blocks_.zero<u64>(offset);
    blocks_.zero<Stamp>(Layout::stamps, layout_.stamp_count);
    completed_ = read_ = seen_ = 0;
  }

  /// How long a call spins before it naps. The default is 50 µs, and `nanoseconds::max()` never naps.
  void set_spin(std::chrono::nanoseconds spin) { spin_ = spin; }

 private:
  using Layout = detail::ToHost<T, Kind>;
  using Stamp = typename Layout::Stamp;
  using Slot = detail::Slot<T>;

  static constexpr u64 batch = 1024;

  /// Moves `seen_` on, until it is `most` items past `read_` or the next item has not come.
  void look(u64 most) {
    u64 limit = read_ + std::min(most, completed_ + capacity() - read_);
    const Stamp* stamps = blocks_.pinned<Stamp>(Layout::stamps);
    u64 ticket = detail::receive(stamps, blocks_.pinned<Slot>(layout_.slots), laps_, seen_, limit);
    pace_.note_items(ticket - seen_);
    if (ticket < limit) pace_.note_caught_up();
    seen_ = ticket;
  }

  Status why_empty() const {
    auto word = [&](u64 offset) { return platform::host_load<Order::relaxed>(blocks_.pinned<u64>(offset)); };
    if (word(Layout::end) == (detail::closed_bit | read_)) return Status::closed;
    if (word(Layout::aborted)) return Status::aborted;
    return read_ - completed_ == capacity() ? Status::full : Status::empty;
  }

  template <class Stop, class Attempt> Outcome wait(Stop& stop, Attempt attempt) {
    pace_.rest();
    return detail::attempt_until(stop, spin_, Status::empty, attempt);
  }

  [[noreturn]] static void refuse_completion(u64 position, const char* before, u64 bound, const char* after) {
    detail::fail<std::out_of_range>("cannot complete position " + std::to_string(position) + ": " + before +
                                    std::to_string(bound) + after);
  }

  Layout layout_;
  detail::CheckedBlocks blocks_;
  detail::Laps laps_;
  detail::Pace pace_;
  std::chrono::nanoseconds spin_ = detail::default_spin;
  /// How many items are complete, have been passed to a handler, and are known to have come.
  u64 completed_ = 0, read_ = 0, seen_ = 0;
};

}  // namespace host
}  // namespace wavequeue

#endif
