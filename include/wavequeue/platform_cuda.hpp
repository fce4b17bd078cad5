// The platform layer for NVIDIA GPUs. Atomics take a u32 or a u64 in device or pinned host memory.
#ifndef WAVEQUEUE_PLATFORM_CUDA_HPP
#define WAVEQUEUE_PLATFORM_CUDA_HPP

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "wavequeue.hpp needs sm_70 or later"
#endif

namespace wavequeue::platform {

/// A waiter checks for close and abort once in this many rounds, which keeps it off a line that every
/// other waiter reads too. A model checker makes it 1.
constexpr u32 rounds_per_check = 16;
/// A waiting wave holds a ballot that waits for diverged members once in this many rounds. A model checker
/// makes it 1.
constexpr u32 rounds_per_ballot = 64;

// PTX spells an access's order, scope and width in its name. These expand `access` with each.
#define WAVEQUEUE_BY_WIDTH(access, how)                       \
  static_assert(sizeof(T) == 4 || sizeof(T) == 8);            \
  if constexpr (sizeof(T) == 4) { access(how, "32", "r"); }   \
  else { access(how, "64", "l"); }
#define WAVEQUEUE_BY_SCOPE(access, order)                                                  \
  if constexpr (S == Scope::device) { WAVEQUEUE_BY_WIDTH(access, order ".gpu.global") }    \
  else { WAVEQUEUE_BY_WIDTH(access, order ".sys.global") }
#define WAVEQUEUE_BY_ORDER(access)                                                   \
  if constexpr (O == Order::relaxed) { WAVEQUEUE_BY_SCOPE(access, ".relaxed") }      \
  else if constexpr (O == Order::acquire) { WAVEQUEUE_BY_SCOPE(access, ".acquire") } \
  else if constexpr (O == Order::release) { WAVEQUEUE_BY_SCOPE(access, ".release") } \
  else { WAVEQUEUE_BY_SCOPE(access, ".acq_rel") }

#define WAVEQUEUE_LD(how, bits, r) \
  asm volatile("ld" how ".b" bits " %0, [%1];" : "=" r(old) : "l"(word) : "memory")
#define WAVEQUEUE_ST(how, bits, r) \
  asm volatile("st" how ".b" bits " [%0], %1;" : : "l"(word), r(value) : "memory")
#define WAVEQUEUE_ATOM(name, r) \
  asm volatile("atom" name " %0, [%1], %2;" : "=" r(old) : "l"(word), r(value) : "memory")
#define WAVEQUEUE_ADD(how, bits, r) WAVEQUEUE_ATOM(how ".add.u" bits, r)
#define WAVEQUEUE_MAX(how, bits, r) WAVEQUEUE_ATOM(how ".max.u" bits, r)
#define WAVEQUEUE_OR(how, bits, r) WAVEQUEUE_ATOM(how ".or.b" bits, r)
#define WAVEQUEUE_AND(how, bits, r) WAVEQUEUE_ATOM(how ".and.b" bits, r)
#define WAVEQUEUE_CAS(how, bits, r)                          \
  asm volatile("atom" how ".cas.b" bits " %0, [%1], %2, %3;" \
               : "=" r(old) : "l"(word), r(expected), r(value) : "memory")

template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T load(const T* word) {
  T old;
  WAVEQUEUE_BY_ORDER(WAVEQUEUE_LD)
  return old;
}

template <Order O, Scope S, class T> WAVEQUEUE_DEVICE void store(T* word, Operand<T> value) {
  WAVEQUEUE_BY_ORDER(WAVEQUEUE_ST)
}

template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_add(T* word, Operand<T> value) {
  T old;
  WAVEQUEUE_BY_ORDER(WAVEQUEUE_ADD)
  return old;
}

template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_max(T* word, Operand<T> value) {
  T old;
  WAVEQUEUE_BY_ORDER(WAVEQUEUE_MAX)
  return old;
}

template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_or(T* word, Operand<T> value) {
  T old;
  WAVEQUEUE_BY_ORDER(WAVEQUEUE_OR)
  return old;
}

template <Order O, Scope S, class T> WAVEQUEUE_DEVICE T fetch_and(T* word, Operand<T> value) {
  T old;
  WAVEQUEUE_BY_ORDER(WAVEQUEUE_AND)
  return old;
}

/// Returns what the word held, which is `expected` if it was replaced. It never fails spuriously.
template <Order O, Scope S, class T>
WAVEQUEUE_DEVICE T compare_exchange(T* word, Operand<T> expected, Operand<T> value) {
  T old;
  WAVEQUEUE_BY_ORDER(WAVEQUEUE_CAS)
  return old;
}

/// Two relaxed loads of host memory in one trip over the bus. `words` is aligned to 16 bytes.
WAVEQUEUE_DEVICE void load_pair(const u64* words, u64* out) {
  asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];" : "=l"(out[0]), "=l"(out[1]) : "l"(words) : "memory");
}

/// Likewise, two relaxed stores.
WAVEQUEUE_DEVICE void store_pair(u64* words, u64 first, u64 second) {
  asm volatile("st.relaxed.sys.global.v2.b64 [%0], {%1, %2};" : : "l"(words), "l"(first), "l"(second) : "memory");
}

#undef WAVEQUEUE_BY_WIDTH
#undef WAVEQUEUE_BY_SCOPE
#undef WAVEQUEUE_BY_ORDER
#undef WAVEQUEUE_LD
#undef WAVEQUEUE_ST
#undef WAVEQUEUE_ATOM
#undef WAVEQUEUE_ADD
#undef WAVEQUEUE_MAX
#undef WAVEQUEUE_OR
#undef WAVEQUEUE_AND
#undef WAVEQUEUE_CAS

template <Order O, Scope S> WAVEQUEUE_DEVICE void fence() {
  if constexpr (O == Order::relaxed) {
    // Orders nothing.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ >= 13
    // An acquire alone does not wait for earlier writes, and a release alone keeps the L1 cache.
  } else if constexpr (O == Order::acquire && S == Scope::device) {
    asm volatile("fence.acquire.gpu;" ::: "memory");
  } else if constexpr (O == Order::acquire) {
    asm volatile("fence.acquire.sys;" ::: "memory");
  } else if constexpr (O == Order::release && S == Scope::device) {
    asm volatile("fence.release.gpu;" ::: "memory");
  } else if constexpr (O == Order::release) {
    asm volatile("fence.release.sys;" ::: "memory");
#endif
  } else if constexpr (S == Scope::device) {
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
  } else {
    asm volatile("fence.acq_rel.sys;" ::: "memory");
  }
}

/// Plain accesses to memory that threads hand to each other.
template <class T> WAVEQUEUE_DEVICE void put(T* cell, const Operand<T>& value) { *cell = value; }
template <class T> WAVEQUEUE_DEVICE T get(const T* cell) { return *cell; }

/// That many bytes of any object, which move in one access.
template <u32 Bytes> struct alignas(Bytes) Unit {
  u32 words[Bytes / 4];
};
template <> struct Unit<1> {
  char byte;
};

/// Between a thread's own variables.
template <u32 Bytes> WAVEQUEUE_DEVICE void copy_bytes(void* to, const void* from) { memcpy(to, from, Bytes); }

/// Says that a waiter's next round will do the same as this one, until another thread writes. Only a
/// model checker needs to know.
WAVEQUEUE_DEVICE void found_nothing() {}

/// The sleeps between the rounds of one wait.
///
/// Two waiting branches of a wave can take turns and starve a third, if a round outlasts a sleep, as under
/// compute-sanitizer. So once in `period` rounds a waiter sleeps for as long as its last few rounds took.
/// It times them, because a round lasts from under a microsecond to a millisecond.
class Pause {
 public:
  WAVEQUEUE_DEVICE void after(u32 round) {
    if (round % period == period - rounds_timed) since_ = cycles();
    __nanosleep(round % period ? brief_ns : (cycles() - since_) / cycles_per_ns);
  }

 private:
  static constexpr u32 period = 128, rounds_timed = 8, brief_ns = 20, cycles_per_ns = 2;

  WAVEQUEUE_DEVICE static u32 cycles() { return u32(clock()); }

  u32 since_ = 0;
};

/// A clock that runs at a constant rate, and is the same for the whole GPU.
WAVEQUEUE_DEVICE u64 nanoseconds() {
  u64 now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

WAVEQUEUE_DEVICE u32 count_ones(u64 bits) { return __popcll(bits); }
/// `bits` is not zero.
WAVEQUEUE_DEVICE u32 lowest_one(u64 bits) { return __ffsll(bits) - 1; }

WAVEQUEUE_DEVICE u32 lane_id() {
  u32 lane;
  asm("mov.u32 %0, %%laneid;" : "=r"(lane));
  __builtin_assume(lane < 32);
  return lane;
}
/// The lanes that are running this call together.
WAVEQUEUE_DEVICE Mask active_mask() { return __activemask(); }
/// Those of them that vote yes. It waits for nobody, so a model checker may leave any lane out.
WAVEQUEUE_DEVICE Mask active_ballot(bool vote) { return __ballot_sync(__activemask(), vote); }
/// Some of them that pass the same `key`, the caller among them. All of those get the same answer.
WAVEQUEUE_DEVICE Mask active_peers(u64 key) { return __match_any_sync(__activemask(), key); }
/// Whether every lane that is in lockstep with the caller votes yes. Here each lane can go on alone.
WAVEQUEUE_DEVICE bool all_in_lockstep(bool vote) { return vote; }

/// Equals `mask`, which holds the caller, but the compiler cannot assume that it is the same in every lane.
/// CUDA 13.0 assumes that of a mask from `__activemask`. If two groups then merge after a sleep, a ballot
/// does not wait for the members of the second.
WAVEQUEUE_DEVICE u32 members(Mask mask) { return u32(mask) | 1u << lane_id(); }

WAVEQUEUE_DEVICE Mask ballot(Mask mask, bool vote) { return __ballot_sync(members(mask), vote) & u32(mask); }
/// Returns `lane`'s value to every lane of `mask`. It orders no memory.
WAVEQUEUE_DEVICE u64 shuffle(Mask mask, u64 value, u32 lane) { return __shfl_sync(members(mask), value, lane); }
WAVEQUEUE_DEVICE void sync_wave(Mask mask) { __syncwarp(members(mask)); }

WAVEQUEUE_DEVICE u32 workgroup_size() { return blockDim.x * blockDim.y * blockDim.z; }
/// A number that few other workgroups of the grid have.
WAVEQUEUE_DEVICE u32 workgroup_id() { return (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x; }
/// This thread's index in its workgroup.
WAVEQUEUE_DEVICE u32 thread_id() { return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x; }
WAVEQUEUE_DEVICE void sync_workgroup() { __syncthreads(); }
/// One word of this workgroup's shared memory.
WAVEQUEUE_DEVICE u64* workgroup_cell() {
  __shared__ u64 cell;
  return &cell;
}

}  // namespace wavequeue::platform

#endif
