// Tokens of up to 7 KiB, which a whole wave writes into a slot and reads out of it.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

/// Word 0 is a token's number, and word 1 its length in bytes.
struct Token { u32 words[7168 / 4]; };

struct Job {
  Token *from, *to;
  u32 count;
  /// The lengths are 7,168 bytes, or else that halved up to 9 times, in equal shares and at least 16.
  u32 is_mixed;

  __device__ u32 bytes_of(u32 token) const { return max(u32(sizeof(Token)) >> (is_mixed ? token % 10 : 0), 16u) / 16 * 16; }
};

__device__ u32 wave_id() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }
__device__ u32 waves() { return gridDim.x * blockDim.x / 32; }
__device__ u32 word_of(const Job& job, u32 token, u32 index) {
  return index == 0 ? token : index == 1 ? job.bytes_of(token) : token * 77 + index;
}

/// These two have a workgroup for each token.
extern "C" __global__ void make(Job job) {
  for (u32 index = threadIdx.x; index < sizeof(Token) / 4; index += blockDim.x) {
    job.from[blockIdx.x].words[index] = word_of(job, blockIdx.x, index);
  }
}
extern "C" __global__ void check(Job job, u32* wrong) {
  for (u32 index = threadIdx.x; index < job.bytes_of(blockIdx.x) / 4; index += blockDim.x) {
    if (job.to[blockIdx.x].words[index] != word_of(job, blockIdx.x, index)) atomicAdd(wrong, 1);
    job.to[blockIdx.x].words[index] = ~0u;
  }
}

extern "C" __global__ void direct(Job job) {
  for (u32 token = wave_id(); token < job.count; token += waves()) {
    copy_together(Wave(~0u), &job.to[token], &job.from[token], job.bytes_of(token));
  }
}

/// Even waves call `push(fill)` for each of their tokens, and odd ones `pop(use)` as often.
template <class Push, class Pop> __device__ void pass(const Job& job, Push push, Pop pop) {
  Wave wave(~0u);
  for (u32 token = wave_id() / 2; token < job.count; token += waves() / 2) {
    if (wave_id() % 2) {
      pop([&](const Token& slot) { copy_together(wave, &job.to[slot.words[0]], &slot, slot.words[1]); });
    } else {
      push([&](Token& slot) { copy_together(wave, &slot, &job.from[token], job.bytes_of(token)); });
    }
  }
}

template <Scope S> __device__ void pass(const Job& job, const Queue<Token, S>& queue) {
  pass(job, [&](auto fill) { queue.push_in_place(Wave(~0u), fill); }, [&](auto use) { queue.pop_in_place(Wave(~0u), use); });
}
extern "C" __global__ void queue(Job job, Queue<Token> queue) { pass(job, queue); }
extern "C" __global__ void peer_queue(Job job, Queue<Token, Scope::system> queue) { pass(job, queue); }

extern "C" __global__ void try_queue(Job job, TryQueue<Token> queue) {
  auto push = [&](auto fill) { while (!queue.try_push_in_place(Wave(~0u), fill)) {} };
  pass(job, push, [&](auto use) { while (!queue.try_pop_in_place(Wave(~0u), use)) {} });
}

extern "C" __global__ void to_host(Job job, StreamProducer<Token> out) {
  for (u32 token = wave_id(); token < job.count; token += waves()) {
    out.push_in_place(Wave(~0u), [&](Token& slot) { copy_together(Wave(~0u), &slot, &job.from[token], job.bytes_of(token)); });
  }
}
