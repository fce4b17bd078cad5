// A platform layer on which a CPU thread makes a kernel's calls, as a `Lane`.
#pragma once

#include <chrono>
#include <thread>

namespace wavequeue::platform {

constexpr u32 rounds_per_check = 16, rounds_per_ballot = 64;

template <Order, Scope, class T> T load(const T* word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); }
template <Order, Scope, class T> void store(T* word, Operand<T> value) { __atomic_store_n(word, value, __ATOMIC_SEQ_CST); }
template <Order, Scope, class T> T fetch_add(T* word, Operand<T> value) { return __atomic_fetch_add(word, value, __ATOMIC_SEQ_CST); }
template <Order, Scope, class T> T fetch_or(T* word, Operand<T> value) { return __atomic_fetch_or(word, value, __ATOMIC_SEQ_CST); }
template <Order, Scope, class T> T fetch_and(T* word, Operand<T> value) { return __atomic_fetch_and(word, value, __ATOMIC_SEQ_CST); }
template <Order, Scope, class T> T compare_exchange(T* word, Operand<T> expected, Operand<T> value) {
  __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  return expected;
}
template <Order O, Scope S, class T> T fetch_max(T* word, Operand<T> value) {
  T old = load<O, S>(word);
  while (old < value && compare_exchange<O, S>(word, old, value) != old) old = load<O, S>(word);
  return old;
}
template <Order, Scope> void fence() { __atomic_thread_fence(__ATOMIC_SEQ_CST); }
template <class T> void put(T* cell, const Operand<T>& value) { *cell = value; }
template <class T> T get(const T* cell) { return *cell; }

inline void found_nothing() {}
struct Pause {
  void after(u32) { std::this_thread::yield(); }
};
inline u64 nanoseconds() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

inline u32 count_ones(u64 bits) { return __builtin_popcountll(bits); }
inline u32 lowest_one(u64 bits) { return __builtin_ctzll(bits); }

// A wave and a workgroup are one lane here.
inline u32 lane_id() { return 0; }
inline Mask active_mask() { return 1; }
inline Mask active_ballot(bool vote) { return vote; }
inline Mask active_peers(u64) { return 1; }
inline bool all_in_lockstep(bool vote) { return vote; }
inline Mask ballot(Mask, bool vote) { return vote; }
inline u64 shuffle(Mask, u64 value, u32) { return value; }
inline void sync_wave(Mask) {}

inline u32 workgroup_size() { return 1; }
inline u32 workgroup_id() { return 0; }
inline u32 thread_id() { return 0; }
inline void sync_workgroup() {}
inline u64* workgroup_cell() {
  static thread_local u64 cell;
  return &cell;
}

}  // namespace wavequeue::platform
