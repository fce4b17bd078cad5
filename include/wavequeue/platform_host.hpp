// The platform layer for the host's ends: the CPU's atomics, on pinned memory.
//
// To replace it, define WAVEQUEUE_HOST_PLATFORM as a file name in quotes.
#ifndef WAVEQUEUE_PLATFORM_HOST_HPP
#define WAVEQUEUE_PLATFORM_HOST_HPP

#include "platform.hpp"

#if defined(WAVEQUEUE_HOST_PLATFORM)
#include WAVEQUEUE_HOST_PLATFORM
#else
namespace wavequeue::platform {

/// Half of a stream holds the widest wave. A model checker allows less.
constexpr u64 least_capacity = 128;

template <Order O, class T> T host_load(const T* word) {
  return __atomic_load_n(word, O == Order::relaxed ? __ATOMIC_RELAXED : __ATOMIC_ACQUIRE);
}
template <Order O, class T> void host_store(T* word, Operand<T> value) {
  __atomic_store_n(word, value, O == Order::relaxed ? __ATOMIC_RELAXED : __ATOMIC_RELEASE);
}

/// Says that a waiter's next round will do the same as this one, until another thread writes. Only a
/// model checker needs to know.
inline void host_found_nothing() {}

}  // namespace wavequeue::platform
#endif

#endif
