// The host's end of a stream to the device. stream_consumer.hpp is the other, and describes the slots.
//
// Invariant: every ticket below `handled` has its receipt, and `tail` is at most a lap ahead of it.
#ifndef WAVEQUEUE_HOST_TO_DEVICE_HPP
#define WAVEQUEUE_HOST_TO_DEVICE_HPP

#include <cstring>

#include "host_blocks.hpp"
#include "host_wait.hpp"
#include "stream_consumer.hpp"

namespace wavequeue {
namespace detail {

/// The byte offsets in the pinned block of a stream to the device, as in src/stream.
template <class T> struct ToDevice {
  static constexpr u64 end = 0, receipts = line_bytes;
  u64 word_count, words, bytes;

  explicit ToDevice(u64 capacity)
      : word_count(parts_to_device<T> * checked_capacity(capacity)),
        words(whole_lines(receipts + sizeof(u32) * capacity)),
        bytes(whole_lines(words + sizeof(u64) * word_count)) {}
};

}  // namespace detail

namespace host {

/// Pushes items for kernels to pop, from one thread at a time. It owns nothing, and its destructor touches
/// no memory: `close` the stream if kernels pop until it ends.
///
/// Each call that waits takes a `stop` as an optional last argument. It calls `stop()` while it cannot go
/// on, and gives `timed_out` if it still cannot after that has returned true.
template <class T> class Producer {
 public:
  /// The sizes of the blocks. `capacity` is a power of two from 128 to 2^30, or else these throw.
  static u64 pinned_bytes(u64 capacity) { return Layout(capacity).bytes; }
  static u64 device_bytes(u64 capacity) {
    detail::checked_capacity(capacity);
    return detail::tickets_bytes;
  }

  /// An empty stream. Throws std::invalid_argument, having written nothing, if the blocks do not suit.
  Producer(const Blocks& blocks, u64 capacity)
      : layout_(capacity), blocks_(blocks, layout_.bytes, device_bytes(capacity)), laps_(detail::Laps::of<T>(capacity)) {
    reset();
  }

  /// The handle to pass to kernels. It stays the same across moves and resets.
  StreamConsumer<T> consumer() const {
    return {blocks_.device(0),
            blocks_.device(detail::line_bytes),
            blocks_.device(2 * detail::line_bytes),
            blocks_.mapped<u64>(Layout::end),
            blocks_.mapped<u64>(layout_.words),
            blocks_.mapped<u32>(Layout::receipts),
            laps_};
  }

  u32 capacity() const { return laps_.capacity(); }

  /// Pushes one item and gives its position, or else `full`, `closed` or `aborted`.
  Outcome try_push(const T& item) { return push_what_fits(&item, 1); }

  /// Like `try_push`, but waits for room.
  template <class Stop = detail::NeverStop> Outcome push(const T& item, Stop&& stop = {}) {
    return push_slice(&item, 1, stop);
  }

  /// Pushes `count` items, waiting for room as often as it must. The outcome says how many went in.
  template <class Stop = detail::NeverStop> Outcome push_slice(const T* items, u32 count, Stop&& stop = {}) {
    if (count && !items) detail::fail("the items to push are null");
    Outcome all{Status::ok, 0, 0};
    while (all && all.count < count) {
      auto attempt = [&] { return push_what_fits(items + all.count, count - all.count); };
      Outcome part = detail::attempt_until(stop, spin_, Status::full, attempt);
      all = {part.status, all.count + part.count, part ? part.position : all.position};
    }
    return all;
  }

  /// Whether kernels have handled the item at `position` and all before it. If so, this thread sees what
  /// their `read` handlers wrote.
  bool is_handled(u64 position) {
    const u32* receipts = blocks_.pinned<u32>(Layout::receipts);
    if (handled_ >= position) return true;
    for (; handled_ < tail_; ++handled_) {
      // Acquire: pairs with the store of the receipt in `StreamConsumer::read`.
      if (platform::host_load<Order::acquire>(&receipts[laps_.slot(handled_)]) != laps_.lap(handled_) + 1) break;
    }
    return handled_ >= position;
  }

  /// Waits until `position` is handled. Throws std::out_of_range if no item has been pushed there.
  template <class Stop = detail::NeverStop> Status wait_handled(u64 position, Stop&& stop = {}) {
    if (position > tail_) detail::fail<std::out_of_range>("no item has been pushed at position " + std::to_string(position));
    auto attempt = [&] {
      if (is_handled(position)) return Outcome{Status::ok, 0, 0};
      return Outcome{flags_ & detail::aborted_bit ? Status::aborted : Status::busy, 0, 0};
    };
    return detail::attempt_until(stop, spin_, Status::busy, attempt).status;
  }

  /// Waits until everything pushed so far is handled.
  template <class Stop = detail::NeverStop> Status quiet(Stop&& stop = {}) { return wait_handled(tail_, stop); }

  /// Refuses later pushes. Kernels pop what is left, and then get Status::closed.
  void close() { announce(detail::closed_bit); }
  /// Like `close`, but every kernel's wait ends with Status::aborted.
  void abort() { announce(detail::final_bits); }

  /// Makes the stream new and empty, while no kernel uses it. The caller zeroes the device block again.
  void reset() {
    blocks_.zero<u64>(Layout::end);
    blocks_.zero<u32>(Layout::receipts, capacity());
    blocks_.zero<u64>(layout_.words, layout_.word_count);
    tail_ = handled_ = flags_ = 0;
  }

  /// How long a call spins before it naps. The default is 50 µs, and `nanoseconds::max()` never naps.
  void set_spin(std::chrono::nanoseconds spin) { spin_ = spin; }

 private:
  using Layout = detail::ToDevice<T>;
  static constexpr u32 parts = detail::parts_to_device<T>;

  /// `count` is not zero.
  Outcome push_what_fits(const T* items, u32 count) {
    u64* words = blocks_.pinned<u64>(layout_.words);
    if (flags_) return {flags_ & detail::aborted_bit ? Status::aborted : Status::closed, 0, 0};
    if (tail_ >= capacity() && !is_handled(tail_ - capacity() + 1)) return {Status::full, 0, 0};
    count = std::min(count, capacity() - u32(tail_ - handled_));
    for (u32 index = 0; index < count; ++index, ++tail_) {
      write(&words[u64(laps_.slot(tail_)) * parts], laps_.lap(tail_) + 1, items[index]);
    }
    announce();
    return {Status::ok, count, tail_};
  }

  static void write(u64* slot, u64 stamp, const T& item) {
    u32 payload[parts] = {};
    std::memcpy(payload, &item, sizeof(T));
    for (u32 part = 0; part != parts - 1; ++part) {
      platform::host_store<Order::relaxed>(&slot[part], stamp << 32 | payload[part]);
    }
    // Release: pairs with the fence in `StreamConsumer::collect`.
    platform::host_store<Order::release>(&slot[parts - 1], stamp << 32 | payload[parts - 1]);
  }

  /// Tells kernels how many items there are, and adds `flags` for good.
  void announce(u64 flags = 0) {
    flags_ |= flags;
    platform::host_store<Order::relaxed>(blocks_.pinned<u64>(Layout::end), flags_ | tail_);
  }

  Layout layout_;
  detail::CheckedBlocks blocks_;
  detail::Laps laps_;
  std::chrono::nanoseconds spin_ = detail::default_spin;
  /// How many items have been pushed and are known to be handled, and the flags in the stream's `end`.
  u64 tail_ = 0, handled_ = 0, flags_ = 0;
};

}  // namespace host
}  // namespace wavequeue

#endif
