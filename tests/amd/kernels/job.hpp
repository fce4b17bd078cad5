// What every kernel here shares: its argument, its log, and the kinds of group that it runs on.
// cases/bench.py is the other side.
#pragma once

#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

/// The items that a lane moves in a call with an array.
constexpr u32 several = 4;
struct Items {
  u64 each[several];
};

/// What one call gave one lane.
struct Record {
  Outcome outcome;
  u64 values[several];
};

struct Job {
  /// The handle's device memory and pinned memory.
  u64 *device, *host;
  /// The number of calls that each thread makes.
  const u32* calls;
  /// `most_calls` records for each thread.
  Record* log;
  u32 most_calls, first_id;
  /// The number of slots, buffers or pages, and the cells in a buffer.
  u32 capacity, width;
  /// How long a call with a deadline may wait.
  u64 nanoseconds;
};

/// A lane's part in one call.
struct Call {
  /// No other call of the case has this number.
  u32 id;
  Record& record;

  /// Both halves name the call, so that a torn item shows.
  WAVEQUEUE_DEVICE u64 item(u32 k = 0) const { return u64(id * several + k) * 0x100000001; }
  WAVEQUEUE_DEVICE Items items() const { return {{item(0), item(1), item(2), item(3)}}; }
};

/// Threads that make fewer calls than their neighbours leave the loop early, so the wave diverges.
template <class Body> WAVEQUEUE_DEVICE void each_call(const Job& job, Body body) {
  u32 thread = __builtin_amdgcn_workgroup_id_x() * platform::workgroup_size() + platform::thread_id();
  for (u32 first = thread * job.most_calls, at = first, end = first + job.calls[thread]; at < end; ++at) {
    body(Call{job.first_id + at, job.log[at]});
  }
}

WAVEQUEUE_DEVICE bool is_odd_lane() { return platform::lane_id() & 1; }

/// The odd or the even ones of the active lanes, whichever holds the caller.
WAVEQUEUE_DEVICE Wave own_half() {
  Wave all = Wave::active();
  Mask odd = all.ballot(is_odd_lane());
  return Wave(is_odd_lane() ? odd : all.mask() & ~odd);
}

/// Lets other waves run, and keeps the compiler from moving an access across.
WAVEQUEUE_DEVICE void dawdle() { asm volatile("s_sleep 1" ::: "memory"); }

/// Defines a kernel that runs the statements for each call of each thread.
#define KERNEL(name, ...)                                                    \
  extern "C" __attribute__((global)) void name(Job job) {                    \
    each_call(job, [&]([[maybe_unused]] const Call& call) { __VA_ARGS__; }); \
  }

/// Defines the function `name`, whose body follows, and a kernel that calls it for each kind of group.
#define ON_EVERY_GROUP(name)                                                                \
  template <class Group> WAVEQUEUE_DEVICE void name(const Group&, const Job&, const Call&); \
  KERNEL(name##_lane, name(Lane(), job, call))                                              \
  KERNEL(name##_wave, name(Wave::active(), job, call))                                      \
  KERNEL(name##_halves, name(own_half(), job, call))                                        \
  KERNEL(name##_branches, if (is_odd_lane()) name(Wave::active(), job, call);               \
                          else dawdle(), name(Wave::active(), job, call))                   \
  KERNEL(name##_workgroup, name(Workgroup(), job, call))                                    \
  template <class Group> WAVEQUEUE_DEVICE void name(const Group& group, const Job& job, const Call& call)
