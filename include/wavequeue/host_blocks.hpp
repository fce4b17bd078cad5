// The memory that the host's end of a stream borrows from its caller.
//
// Invariant: an end touches only memory that has passed every check, and none once it has been moved from.
#ifndef WAVEQUEUE_HOST_BLOCKS_HPP
#define WAVEQUEUE_HOST_BLOCKS_HPP

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>

#include "platform_host.hpp"

namespace wavequeue {
namespace host {

/// A stream's two blocks, each aligned to 128 bytes. They stay the caller's, who frees them once no
/// kernel uses the stream.
struct Blocks {
  /// Pinned host memory that the GPU can reach. The end zeroes it.
  void* pinned;
  /// The same block, at the address that kernels use.
  void* pinned_on_device;
  u64 pinned_bytes;
  /// Device memory, which the host never touches. The caller zeroes it before the first launch.
  void* device;
  u64 device_bytes;
};

}  // namespace host

namespace detail {

/// The host and the device never write to the same line.
constexpr u64 line_bytes = 128;

constexpr u64 whole_lines(u64 bytes) { return (bytes + line_bytes - 1) / line_bytes * line_bytes; }

template <class Error = std::invalid_argument> [[noreturn]] void fail(const std::string& cause) {
  throw Error("wavequeue: " + cause);
}

inline u64 checked_capacity(u64 capacity) {
  if (capacity < platform::least_capacity || capacity > u64(1) << 30 || (capacity & (capacity - 1))) {
    fail("the capacity must be a power of two from 128 to 2^30, and is " + std::to_string(capacity));
  }
  return capacity;
}

/// A checked host::Blocks. A move leaves it empty, and `pinned` and `mapped` then throw.
class CheckedBlocks {
 public:
  CheckedBlocks(const host::Blocks& blocks, u64 pinned_bytes, u64 device_bytes) : blocks_(blocks) {
    check_address("pinned", blocks.pinned);
    check_address("pinned_on_device", blocks.pinned_on_device);
    check_address("device", blocks.device);
    check_size("pinned_bytes", blocks.pinned_bytes, pinned_bytes);
    check_size("device_bytes", blocks.device_bytes, device_bytes);
    auto mapped = std::uintptr_t(blocks.pinned_on_device), device = std::uintptr_t(blocks.device);
    if (mapped < device + device_bytes && device < mapped + pinned_bytes) fail("the pinned and device blocks overlap");
  }
  CheckedBlocks(CheckedBlocks&& other) noexcept : blocks_(std::exchange(other.blocks_, {})) {}
  CheckedBlocks& operator=(CheckedBlocks&& other) noexcept {
    blocks_ = std::exchange(other.blocks_, {});
    return *this;
  }

  /// A place in the pinned block, for the host.
  template <class Word> Word* pinned(u64 offset) const { return at<Word>(blocks_.pinned, offset); }
  /// The same place, for kernels.
  template <class Word> Word* mapped(u64 offset) const { return at<Word>(blocks_.pinned_on_device, offset); }
  u64* device(u64 offset) const { return at<u64>(blocks_.device, offset); }

  template <class Word> void zero(u64 offset, u64 count = 1) const {
    Word* words = pinned<Word>(offset);
    for (u64 index = 0; index < count; ++index) platform::host_store<Order::relaxed>(&words[index], 0);
  }

 private:
  template <class Word> static Word* at(void* block, u64 offset) {
    if (!block) fail<std::logic_error>("this end of a stream has been moved from");
    return reinterpret_cast<Word*>(static_cast<char*>(block) + offset);
  }

  static void check_address(const std::string& field, const void* address) {
    if (!address) fail("Blocks::" + field + " is null");
    if (std::uintptr_t(address) % line_bytes) fail("Blocks::" + field + " is not aligned to 128 bytes");
  }

  static void check_size(const std::string& field, u64 given, u64 needed) {
    if (given >= needed) return;
    fail("Blocks::" + field + " is " + std::to_string(given) + ", and the stream needs " + std::to_string(needed));
  }

  host::Blocks blocks_;
};

}  // namespace detail
}  // namespace wavequeue

#endif
