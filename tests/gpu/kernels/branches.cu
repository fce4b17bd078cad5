// Waves that split, and wait in several branches at once. Each branch holds what another waits for.
#include <wavequeue/wavequeue.hpp>
using namespace wavequeue;

struct Work {
  u32 count;
  /// Whether the lanes of each call ballot its outcome, and so stand waiting for the slowest.
  u32 ballots;
  /// The number of fixed groups in each wave, or 0 to let each lane's number choose its branch.
  u32 groups;
  /// Whether each lane calls on its own, and so parts from its group until the ballot.
  u32 alone;
};

// A number makes one call from a branch, or 0 to 3 from a loop in the other.
template <class Call> __device__ __forceinline__ void by_number(u32 first, u32 step, Work work, Call call) {
  for (u32 n = first; n < work.count; n += step) {
    u32 mixed = n * 7 + 1;
    if (mixed % 3 == 0) {
      if (!call(Wave::active(), 4 * n)) return;
    } else {
      for (u32 again = 1; again <= mixed % 4; ++again) {
        if (!call(Wave::active(), 4 * n + again)) return;
      }
    }
  }
}

// The same calls, by those members of a fixed group that vote for each. The rest stand at the next vote.
// Each `copy` is code of its own.
template <u32 copy, class Call>
__device__ __forceinline__ void by_vote(Wave group, u32 first, u32 step, Work work, Call call) {
  for (u32 n = first; group.ballot(n < work.count); n += step) {
    for (u32 turn = copy; turn < copy + 4; ++turn) {
      u32 mixed = n * 7 + 1, again = turn % 4;
      bool calls = n < work.count && (mixed % 3 == 0 ? again == 0 : again && again <= mixed % 4);
      Wave voters(group.ballot(calls));
      if (calls) call(voters, 4 * n + again);
    }
  }
}

template <class Act> __device__ __forceinline__ void in_branches(u32 first, u32 step, Work work, Act act) {
  auto call = [&](Wave wave, u32 item) {
    bool done = act(work.alone ? Wave(Mask(1) << platform::lane_id()) : wave, item);
    return work.ballots ? wave.ballot(done) == wave.mask() : done;
  };
  if (!work.groups) return by_number(first, step, work, call);
  u32 index = threadIdx.x % work.groups;
  Wave group(__match_any_sync(__activemask(), index));
  if (index % 4 == 0) return by_vote<0>(group, first, step, work, call);
  if (index % 4 == 1) return by_vote<1>(group, first, step, work, call);
  if (index % 4 == 2) return by_vote<2>(group, first, step, work, call);
  by_vote<3>(group, first, step, work, call);
}

template <class Act> __device__ __forceinline__ void in_branches(Work work, Act act) {
  in_branches(blockIdx.x * blockDim.x + threadIdx.x, gridDim.x * blockDim.x, work, act);
}

// The first half of the grid pushes, and the second pops as many and adds them up.
template <class Push, class Pop> __device__ __forceinline__ void halves(Work work, u64* sum, Push push, Pop pop) {
  u32 half = gridDim.x / 2, first = blockIdx.x % half * blockDim.x + threadIdx.x;
  if (blockIdx.x < half) return in_branches(first, half * blockDim.x, work, push);
  in_branches(first, half * blockDim.x, work, [&](Wave wave, u32) {
    u32 item;
    if (!pop(wave, item)) return false;
    atomicAdd(sum, u64(item));
    return true;
  });
}

extern "C" __global__ void to_host(Work work, StreamProducer<u32> out) {
  in_branches(work, [&](Wave wave, u32 item) { return bool(out.push(wave, item)); });
}

extern "C" __global__ void to_host_quietly(Work work, StreamProducer<u32> out) {
  in_branches(work, [&](Wave wave, u32 item) { return out.push(wave, item) && out.quiet(wave) == Status::ok; });
}

extern "C" __global__ void to_host_by_trying(Work work, StreamProducer<u32> out) {
  in_branches(work, [&](Wave wave, u32 item) {
    for (;;) {
      if (Outcome outcome = out.try_push(wave, item); outcome.status != Status::full) return bool(outcome);
    }
  });
}

extern "C" __global__ void from_host(Work work, u64* sum, StreamConsumer<u32> in) {
  in_branches(work, [&](Wave wave, u32) { return bool(in.read(wave, [&](u32 item) { atomicAdd(sum, u64(item)); })); });
}

extern "C" __global__ void through_queue(Work work, u64* sum, Queue<u32> queue) {
  halves(
      work, sum, [&](Wave wave, u32 item) { return bool(queue.push(wave, item)); },
      [&](Wave wave, u32& item) { return bool(queue.pop(wave, item)); });
}

extern "C" __global__ void through_try_queue(Work work, u64* sum, TryQueue<u32> queue) {
  auto retry = [](auto call) {
    Status status;
    do status = call().status;
    while (status == Status::full || status == Status::empty);
    return status == Status::ok;
  };
  halves(
      work, sum, [&](Wave wave, u32 item) { return retry([&] { return queue.try_push(wave, item); }); },
      [&](Wave wave, u32& item) { return retry([&] { return queue.try_pop(wave, item); }); });
}

extern "C" __global__ void through_pool(Work work, u64* sum, Pool<u32> pool) {
  in_branches(work, [&](Wave wave, u32 item) {
    auto lease = pool.take(wave);
    if (!lease) return false;
    *lease = item;
    atomicAdd(sum, u64(*static_cast<volatile u32*>(lease.get())));
    return true;
  });
}
