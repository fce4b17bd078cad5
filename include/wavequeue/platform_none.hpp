// The platform layer for a compiler with no GPU. Its functions are only declared, so that host code can
// make and pass handles. A call that only a kernel can make does not compile.
#ifndef WAVEQUEUE_PLATFORM_NONE_HPP
#define WAVEQUEUE_PLATFORM_NONE_HPP

#define WAVEQUEUE_ABSENT __attribute__((error("only a kernel can make this call of wavequeue")))

namespace wavequeue::platform {

constexpr u32 rounds_per_check = 1, rounds_per_ballot = 1;

template <Order O, Scope S, class T> WAVEQUEUE_ABSENT T load(const T* word);
template <Order O, Scope S, class T> WAVEQUEUE_ABSENT void store(T* word, Operand<T> value);
template <Order O, Scope S, class T> WAVEQUEUE_ABSENT T fetch_add(T* word, Operand<T> value);
template <Order O, Scope S, class T> WAVEQUEUE_ABSENT T fetch_max(T* word, Operand<T> value);
template <Order O, Scope S, class T> WAVEQUEUE_ABSENT T fetch_or(T* word, Operand<T> value);
template <Order O, Scope S, class T> WAVEQUEUE_ABSENT T fetch_and(T* word, Operand<T> value);
template <Order O, Scope S, class T> WAVEQUEUE_ABSENT T compare_exchange(T* word, Operand<T> expected, Operand<T> value);
template <Order O, Scope S> WAVEQUEUE_ABSENT void fence();
template <class T> WAVEQUEUE_ABSENT void put(T* cell, const Operand<T>& value);
template <class T> WAVEQUEUE_ABSENT T get(const T* cell);

WAVEQUEUE_ABSENT void found_nothing();
struct Pause {
  WAVEQUEUE_ABSENT void after(u32 round);
};
WAVEQUEUE_ABSENT u64 nanoseconds();

WAVEQUEUE_ABSENT u32 count_ones(u64 bits);
WAVEQUEUE_ABSENT u32 lowest_one(u64 bits);

WAVEQUEUE_ABSENT u32 lane_id();
WAVEQUEUE_ABSENT Mask active_mask();
WAVEQUEUE_ABSENT Mask active_ballot(bool vote);
WAVEQUEUE_ABSENT Mask active_peers(u64 key);
WAVEQUEUE_ABSENT bool all_in_lockstep(bool vote);
WAVEQUEUE_ABSENT Mask ballot(Mask mask, bool vote);
WAVEQUEUE_ABSENT u64 shuffle(Mask mask, u64 value, u32 lane);
WAVEQUEUE_ABSENT void sync_wave(Mask mask);

WAVEQUEUE_ABSENT u32 workgroup_size();
WAVEQUEUE_ABSENT u32 workgroup_id();
WAVEQUEUE_ABSENT u32 thread_id();
WAVEQUEUE_ABSENT void sync_workgroup();
WAVEQUEUE_ABSENT u64* workgroup_cell();

}  // namespace wavequeue::platform

#undef WAVEQUEUE_ABSENT

#endif
