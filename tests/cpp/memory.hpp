// Stands in for a GPU's memory.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <wavequeue/host.hpp>

#include "check.hpp"

/// Zeroes of exactly this size, so that AddressSanitizer finds any access beyond them.
class DeviceBlock {
 public:
  explicit DeviceBlock(size_t bytes) : bytes_(bytes) {
    CHECK(posix_memalign(&base_, 128, bytes) == 0);
    zero();
  }
  DeviceBlock(const DeviceBlock&) = delete;
  ~DeviceBlock() { std::free(base_); }

  void* base() const { return base_; }
  void zero() const { std::memset(base_, 0, bytes_); }

 private:
  void* base_;
  size_t bytes_;
};

/// The blocks for an `End`. The pinned one is mapped twice and starts dirty, and no byte after it may change.
template <class End> class StreamMemory {
 public:
  explicit StreamMemory(size_t capacity = 128) : device(End::device_bytes(capacity)), bytes_(End::pinned_bytes(capacity)) {
    int file = memfd_create("pinned", 0);
    CHECK(file >= 0 && ftruncate(file, bytes_ + margin) == 0);
    blocks = {map(file), map(file), bytes_, device.base(), End::device_bytes(capacity)};
    close(file);
    std::memset(blocks.pinned, dirt, bytes_ + margin);
  }
  ~StreamMemory() {
    CHECK(is_dirty_from(bytes_));
    for (void* mapping : {blocks.pinned, blocks.pinned_on_device}) munmap(mapping, bytes_ + margin);
  }

  bool is_dirty_from(size_t offset) const {
    auto* bytes = static_cast<const char*>(blocks.pinned);
    return std::all_of(bytes + offset, bytes + bytes_ + margin, [](char byte) { return byte == dirt; });
  }

  bool is_device_address(const void* address) const {
    return std::uintptr_t(address) - std::uintptr_t(blocks.pinned_on_device) < bytes_;
  }

  DeviceBlock device;
  wavequeue::host::Blocks blocks;

 private:
  static constexpr size_t margin = 4096;
  static constexpr char dirt = 1;

  void* map(int file) const {
    void* mapping = mmap(nullptr, bytes_ + margin, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(mapping != MAP_FAILED);
    return mapping;
  }

  size_t bytes_;
};
