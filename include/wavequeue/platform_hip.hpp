// The platform layer for AMD GPUs, on clang's builtins. platform_cuda.hpp says what each item does.
// It is compiled for wave64 and wave32 targets, but has never run on AMD hardware.
#ifndef WAVEQUEUE_PLATFORM_HIP_HPP
#define WAVEQUEUE_PLATFORM_HIP_HPP

#if !__has_builtin(__scoped_atomic_load_n)
#error "wavequeue.hpp needs clang 18 or later for HIP, which ROCm has from 6.2 on"
#endif

namespace wavequeue::platform {

constexpr u32 rounds_per_check = 16, rounds_per_ballot = 64;

template <Order O>
constexpr int order_of = O == Order::relaxed   ? __ATOMIC_RELAXED
                         : O == Order::acquire ? __ATOMIC_ACQUIRE
                         : O == Order::release ? __ATOMIC_RELEASE
                                               : __ATOMIC_ACQ_REL;
template <Scope S>
constexpr int scope_of = S == Scope::device ? __MEMORY_SCOPE_DEVICE : __MEMORY_SCOPE_SYSTEM;

template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T load(const T* word) {
  return __scoped_atomic_load_n(word, order_of<O>, scope_of<S>);
}
template <Order O, Scope S, class T> WAVEQUEUE_DEVICE void store(T* word, Operand<T> value) {
  __scoped_atomic_store_n(word, value, order_of<O>, scope_of<S>);
}
template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_add(T* word, Operand<T> value) {
  return __scoped_atomic_fetch_add(word, value, order_of<O>, scope_of<S>);
}
template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_max(T* word, Operand<T> value) {
  return __scoped_atomic_fetch_max(word, value, order_of<O>, scope_of<S>);
}
template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_or(T* word, Operand<T> value) {
  return __scoped_atomic_fetch_or(word, value, order_of<O>, scope_of<S>);
}
template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_and(T* word, Operand<T> value) {
  return __scoped_atomic_fetch_and(word, value, order_of<O>, scope_of<S>);
}
template <Order O, Scope S, class T>
WAVEQUEUE_DEVICE T compare_exchange(T* word, Operand<T> expected, Operand<T> value) {
  constexpr int failure = O == Order::acquire || O == Order::acq_rel ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED;
  __scoped_atomic_compare_exchange_n(word, &expected, value, false, order_of<O>, failure, scope_of<S>);
  return expected;
}

template <Order O, Scope S> WAVEQUEUE_DEVICE void fence() {
  if constexpr (O != Order::relaxed && S == Scope::device) __builtin_amdgcn_fence(order_of<O>, "agent");
  if constexpr (O != Order::relaxed && S == Scope::system) __builtin_amdgcn_fence(order_of<O>, "");
}

template <class T> WAVEQUEUE_DEVICE void put(T* cell, const Operand<T>& value) { *cell = value; }
template <class T> WAVEQUEUE_DEVICE T get(const T* cell) { return *cell; }

WAVEQUEUE_DEVICE void found_nothing() {}

struct Pause {
  WAVEQUEUE_DEVICE void after(u32) { __builtin_amdgcn_s_sleep(1); }
};

/// A kernel cannot ask for the clock's rate. It is 25 MHz up to the MI200, and 100 MHz on later chips.
WAVEQUEUE_DEVICE u64 nanoseconds() {
#if defined(__gfx900__) || defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx9_generic__)
  constexpr u64 per_tick = 40;
#else
  constexpr u64 per_tick = 10;
#endif
#if __has_builtin(__builtin_readsteadycounter)
  return per_tick * __builtin_readsteadycounter();
#elif defined(__GFX11__) || defined(__GFX12__)
  constexpr u32 get_realtime = 0x83;
  return per_tick * __builtin_amdgcn_s_sendmsg_rtnl(get_realtime);
#else
  return per_tick * __builtin_amdgcn_s_memrealtime();
#endif
}

WAVEQUEUE_DEVICE u32 count_ones(u64 bits) { return __builtin_popcountll(bits); }
WAVEQUEUE_DEVICE u32 lowest_one(u64 bits) { return __builtin_ctzll(bits); }

WAVEQUEUE_DEVICE u32 lane_id() { return __builtin_amdgcn_mbcnt_hi(~0u, __builtin_amdgcn_mbcnt_lo(~0u, 0)); }
WAVEQUEUE_DEVICE Mask ballot(Mask mask, bool vote) {
#if __clang_major__ < 19 && __AMDGCN_WAVEFRONT_SIZE__ == 32
  return __builtin_amdgcn_ballot_w32(vote) & mask;
#else
  return __builtin_amdgcn_ballot_w64(vote) & mask;
#endif
}
WAVEQUEUE_DEVICE Mask active_mask() { return ballot(~Mask(0), true); }
WAVEQUEUE_DEVICE Mask active_ballot(bool vote) { return ballot(~Mask(0), vote); }
WAVEQUEUE_DEVICE bool all_in_lockstep(bool vote) { return !active_ballot(!vote); }
WAVEQUEUE_DEVICE u64 shuffle(Mask, u64 value, u32 lane) {
#if !defined(__GFX9__)
#if __clang_major__ < 19
  constexpr u32 lanes = __AMDGCN_WAVEFRONT_SIZE__;
#else
  u32 lanes = __builtin_amdgcn_wavefrontsize();
#endif
  // From gfx10 on, a permute reaches only 32 lanes. So a wider wave reads each source lane in turn.
  if (lanes == 64) {
    u64 result = 0;
    for (Mask rest = active_mask(); rest;) {
      u32 source = __builtin_amdgcn_readlane(lane, lowest_one(rest));
      u32 low = __builtin_amdgcn_readlane(u32(value), source), high = __builtin_amdgcn_readlane(u32(value >> 32), source);
      if (lane == source) result = u64(high) << 32 | low;
      rest &= ~active_ballot(lane == source);
    }
    return result;
  }
#endif
  u32 low = __builtin_amdgcn_ds_bpermute(lane * 4, u32(value));
  u32 high = __builtin_amdgcn_ds_bpermute(lane * 4, u32(value >> 32));
  return u64(high) << 32 | low;
}
WAVEQUEUE_DEVICE Mask active_peers(u64 key) {
  Mask self = Mask(1) << lane_id(), like_first = active_ballot(key == shuffle(0, key, lowest_one(active_mask())));
  return like_first & self ? like_first : self;
}
WAVEQUEUE_DEVICE void sync_wave(Mask) {
  // Release and acquire: each lane's pair with the others', across the barrier.
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

WAVEQUEUE_DEVICE u32 workgroup_size() {
  return u32(__builtin_amdgcn_workgroup_size_x()) * __builtin_amdgcn_workgroup_size_y() *
         __builtin_amdgcn_workgroup_size_z();
}
WAVEQUEUE_DEVICE u32 workgroup_id() {
  return (__builtin_amdgcn_workgroup_id_z() * 2039 + __builtin_amdgcn_workgroup_id_y()) * 2039 +
         __builtin_amdgcn_workgroup_id_x();
}
WAVEQUEUE_DEVICE u32 thread_id() {
  u32 row = __builtin_amdgcn_workitem_id_z() * __builtin_amdgcn_workgroup_size_y() + __builtin_amdgcn_workitem_id_y();
  return row * __builtin_amdgcn_workgroup_size_x() + __builtin_amdgcn_workitem_id_x();
}
WAVEQUEUE_DEVICE void sync_workgroup() {
  // Release and acquire: each thread's pair with the others', across the barrier.
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
WAVEQUEUE_DEVICE u64* workgroup_cell() {
  static __attribute__((shared)) u64 cell;
  return &cell;
}

}  // namespace wavequeue::platform

#endif
