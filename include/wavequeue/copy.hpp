// A copy that a group shares, for items that are filled or read in place.
#ifndef WAVEQUEUE_COPY_HPP
#define WAVEQUEUE_COPY_HPP

#include "group.hpp"

namespace wavequeue {
namespace detail {

/// Copies the whole units of `Bytes` from `offset` on, and returns the offset after them. Each member has
/// up to `Depth` loads under way before it stores, since one at a time would leave the memory idle.
template <u32 Bytes, u32 Depth, class Group>
WAVEQUEUE_DEVICE u32 copy_units(const Group& group, char* to, const char* from, u32 offset, u32 bytes) {
  using Unit = platform::Unit<Bytes>;
  u32 count = (bytes - offset) / Bytes, stride = group.size();
  auto* out = reinterpret_cast<Unit*>(to + offset);
  auto* in = reinterpret_cast<const Unit*>(from + offset);
  for (u64 first = group.rank(); first < count; first += Depth * stride) {
    Unit held[Depth] = {};
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < Depth; ++k) {
      if (first + k * stride < count) held[k] = in[first + k * stride];
    }
    WAVEQUEUE_UNROLL
    for (u32 k = 0; k < Depth; ++k) {
      if (first + k * stride < count) out[first + k * stride] = held[k];
    }
  }
  return offset + count * Bytes;
}

}  // namespace detail

/// Copies `bytes` between two blocks that do not overlap. Every member passes the same arguments, and copies
/// its share. It has no barrier. It is fastest if both blocks are aligned to 16 bytes.
template <class Group> WAVEQUEUE_DEVICE void copy_together(const Group& group, void* to, const void* from, u32 bytes) {
  auto* out = static_cast<char*>(to);
  auto* in = static_cast<const char*>(from);
  u64 addresses = u64(to) | u64(from);
  u32 done = 0;
  if (addresses % 16 == 0) {
    done = detail::copy_units<16, 8>(group, out, in, done, bytes);
  } else if (addresses % 4 == 0) {
    done = detail::copy_units<4, 4>(group, out, in, done, bytes);
  }
  detail::copy_units<1, 1>(group, out, in, done, bytes);
}

}  // namespace wavequeue

#endif
