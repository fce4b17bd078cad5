// The header's platform layer on loom's atomics, through src/platform.rs. src/scopes.rs models the scopes.
// A failed model unwinds through here, so nothing is noexcept.
#pragma once

namespace wavequeue::platform {

enum class Update : u32 { add, max, bit_or, bit_and, exchange_if };

extern "C" {
/// Lets the host reach a declared word, which then needs system scope. A Rust host's words are pinned already.
void model_pin(const void* word);
u64 model_load(const void* word, Order, Scope);
void model_store(void* word, u64 value, Order, Scope);
u64 model_update(void* word, Update, u64 operand, u64 expected, u64 all_ones, Order, Scope);
void model_fence(Order, Scope);
void model_touch(const void* cell, bool writes);
void model_poll();
u32 model_lane();
Mask model_lanes();
Mask model_ballot(Mask, bool vote);
u64 model_shuffle(Mask, u64 value, u32 lane);
void model_sync(Mask);
u64* model_workgroup_cell();
}

constexpr u32 rounds_per_check = 1, rounds_per_ballot = 1;

template <Order O, Scope S, class T> T load(const T* word) { return T(model_load(word, O, S)); }
template <Order O, Scope S, class T> void store(T* word, Operand<T> value) { model_store(word, value, O, S); }

template <Order O, Scope S, class T> T update(T* word, Update how, T operand, T expected = 0) {
  return T(model_update(word, how, operand, expected, T(~T(0)), O, S));
}
template <Order O, Scope S, class T> T fetch_add(T* word, Operand<T> value) { return update<O, S>(word, Update::add, value); }
template <Order O, Scope S, class T> T fetch_max(T* word, Operand<T> value) { return update<O, S>(word, Update::max, value); }
template <Order O, Scope S, class T> T fetch_or(T* word, Operand<T> value) { return update<O, S>(word, Update::bit_or, value); }
template <Order O, Scope S, class T> T fetch_and(T* word, Operand<T> value) { return update<O, S>(word, Update::bit_and, value); }
template <Order O, Scope S, class T> T compare_exchange(T* word, Operand<T> expected, Operand<T> value) {
  return update<O, S>(word, Update::exchange_if, value, expected);
}
template <Order O, Scope S> void fence() { model_fence(O, S); }

template <class T> void put(T* cell, const Operand<T>& value) {
  model_touch(cell, true);
  *cell = value;
}
template <class T> T get(const T* cell) {
  model_touch(cell, false);
  return *cell;
}

inline void found_nothing() { model_poll(); }

struct Pause {
  void after(u32) {}
};

/// Each look at the clock takes a nanosecond.
inline u64 nanoseconds() {
  static thread_local u64 now;
  return ++now;
}

inline u32 count_ones(u64 bits) { return __builtin_popcountll(bits); }
inline u32 lowest_one(u64 bits) { return __builtin_ctzll(bits); }

// A workgroup is one wave here.
inline u32 lane_id() { return model_lane(); }
inline Mask active_mask() { return model_lanes(); }
// With no lockstep, a lane finds no other beside it.
inline Mask active_ballot(bool vote) { return Mask(vote) << model_lane(); }
/// Set by a model whose waves stay together, with one key.
inline thread_local bool waves_stay_together;
inline Mask active_peers(u64) { return waves_stay_together ? model_lanes() : Mask(1) << model_lane(); }
inline bool all_in_lockstep(bool vote) { return vote; }
inline Mask ballot(Mask mask, bool vote) { return model_ballot(mask, vote); }
inline u64 shuffle(Mask mask, u64 value, u32 lane) { return model_shuffle(mask, value, lane); }
inline void sync_wave(Mask mask) { model_sync(mask); }

inline u32 workgroup_id() { return 0; }
inline u32 workgroup_size() { return count_ones(model_lanes()); }
inline u32 thread_id() { return model_lane(); }
inline void sync_workgroup() { model_sync(model_lanes()); }
inline u64* workgroup_cell() { return model_workgroup_cell(); }

}  // namespace wavequeue::platform
