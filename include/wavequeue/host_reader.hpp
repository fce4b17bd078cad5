// The host's part in a stream to the host, for C++. Rust has its own, in src/stream.
//
// Invariant: the slots from the cursor on whose stamps have come are this thread's, until it stores
// the cursor again.
#ifndef WAVEQUEUE_HOST_READER_HPP
#define WAVEQUEUE_HOST_READER_HPP

#include "stream_producer.hpp"

#ifdef WAVEQUEUE_HAS_HOST
namespace wavequeue::detail {

template <class T, class Kind> class HostReader {
 public:
  static constexpr u64 device_bytes = 256;
  static u64 host_bytes(u64 capacity) { return slots_offset(capacity) + sizeof(T) * capacity; }

  /// Both blocks are zeroed. With unified addressing, a kernel finds pinned memory where the host does.
  HostReader(u64* device, u64* host, u64 capacity)
      : host_(host),
        ring_{device, device + line, device + line + 1, cursor(), aborted(), host + line,
              reinterpret_cast<Stamp*>(host + 2 * line), reinterpret_cast<Slot<T>*>(host + slots_offset(capacity) / 8),
              Laps::of<T>(capacity, Slots::item_tag)} {}

  StreamProducer<T, Kind> producer() const { return ring_; }

  template <class Handle> u64 try_read(u64 most, Handle handle) {
    u64 count = 0;
    for (; count < most && has_come(handled_ + count); ++count) {
      handle(static_cast<const T&>(ring_.slots[ring_.laps.slot(handled_ + count)].item));
    }
    // Release: pairs with the load in `HostCursor::handled`.
    if (count) platform::host_store<Order::release>(cursor(), handled_ += count);
    return count;
  }

  /// Whether a kernel has closed the stream, and its last item has been read.
  bool is_drained() const { return platform::host_load<Order::relaxed>(ring_.end) == (closed_bit | handled_); }

  void abort() {
    // Release: pairs with the load in `HostCursor::read`.
    platform::host_store<Order::release>(aborted(), 1);
  }

 private:
  using Slots = StreamSlots<T, Kind>;
  using Stamp = typename Slots::Stamp;

  /// The words in a line.
  static constexpr u64 line = 16;

  static u64 slots_offset(u64 capacity) { return 8 * 2 * line + sizeof(Stamp) * Slots::stamps_each * capacity; }
  u64* cursor() const { return host_; }
  u64* aborted() const { return host_ + 1; }

  bool has_come(u64 ticket) const { return Slots::receive(ring_.stamps, ring_.slots, ring_.laps, ticket); }

  u64* host_;
  StreamProducer<T, Kind> ring_;
  u64 handled_ = 0;
};

}  // namespace wavequeue::detail

#endif
#endif
