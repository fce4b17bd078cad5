// The one layer that knows the hardware. No file outside it has an atomic, a fence or a barrier of its
// own, so a model checker that replaces this layer checks the code that ships.
//
// To replace it, define WAVEQUEUE_PLATFORM as a file name in quotes. That file defines what
// platform_none.hpp declares. platform_cuda.hpp says what each item does.
#ifndef WAVEQUEUE_PLATFORM_HPP
#define WAVEQUEUE_PLATFORM_HPP

#if __cplusplus < 201703L && !defined(_MSC_VER)
#error "wavequeue needs C++17 or later"
#endif

#if defined(__HIP__)
#define WAVEQUEUE_DEVICE __attribute__((device, always_inline)) inline
#define WAVEQUEUE_ANYWHERE __attribute__((host, device)) inline
#define WAVEQUEUE_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define WAVEQUEUE_DEVICE __device__ __forceinline__
#define WAVEQUEUE_ANYWHERE __host__ __device__ inline
#define WAVEQUEUE_UNROLL _Pragma("unroll")
#else
#define WAVEQUEUE_DEVICE inline
#define WAVEQUEUE_ANYWHERE inline
#define WAVEQUEUE_UNROLL
#endif

namespace wavequeue {

using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

/// One bit for each lane of a wave.
using Mask = u64;

enum class Order { relaxed, acquire, release, acq_rel };

/// Who an atomic or a fence synchronises with: this GPU's threads, or also the host's and other GPUs'.
enum class Scope { device, system };

namespace platform {

/// Whether a wave runs one of its branches to its end before it starts another.
#if defined(__HIP__)
constexpr bool has_lockstep = true;
#else
constexpr bool has_lockstep = false;
#endif

template <class T> struct Identity { using Type = T; };
/// Keeps an operand out of deduction, so that the pointer alone gives an atomic its width.
template <class T> using Operand = typename Identity<T>::Type;

}  // namespace platform
}  // namespace wavequeue

#if defined(WAVEQUEUE_PLATFORM)
#include WAVEQUEUE_PLATFORM
#elif defined(__HIP__)
#include "platform_hip.hpp"
#elif defined(__CUDACC__)
#include "platform_cuda.hpp"
#else
#include "platform_none.hpp"
#endif

#if defined(WAVEQUEUE_PLATFORM) || defined(__HIP__) || !defined(__CUDACC__)
namespace wavequeue::platform {

WAVEQUEUE_DEVICE void load_pair(const u64* words, u64* out) {
  out[0] = load<Order::relaxed, Scope::system>(&words[0]);
  out[1] = load<Order::relaxed, Scope::system>(&words[1]);
}

WAVEQUEUE_DEVICE void store_pair(u64* words, u64 first, u64 second) {
  store<Order::relaxed, Scope::system>(&words[0], first);
  store<Order::relaxed, Scope::system>(&words[1], second);
}

template <u32 Bytes> struct __attribute__((may_alias, aligned(Bytes))) Unit {
  typedef unsigned char Vector __attribute__((vector_size(Bytes)));
  Vector bytes;
};

template <u32 Bytes> WAVEQUEUE_DEVICE void copy_bytes(void* to, const void* from) { __builtin_memcpy(to, from, Bytes); }

}  // namespace wavequeue::platform
#endif

#endif
