// Queues and pools in the caller's memory: the host's Control, items in place, work lists, leases that travel,
// and a second process as a peer. It is a program of its own: see docs/gpu.md.
#include <unistd.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "cuda.hpp"

using namespace wavequeue;
using Words = std::vector<u32>;

/// Zeroed device memory.
struct Memory {
  explicit Memory(size_t size) : bytes(size) {
    CUDA(cudaMalloc(&base, bytes));
    CUDA(cudaMemset(base, 0, bytes));
    CUDA(cudaDeviceSynchronize());
  }
  Memory(const Memory&) = delete;
  ~Memory() { CUDA(cudaFree(base)); }

  Words words() const {
    Words copy(bytes / 4);
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpy(copy.data(), base, bytes, cudaMemcpyDeviceToHost));
    return copy;
  }

  size_t bytes;
  u32* base;
};

Words first_numbers(u32 count) {
  Words numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

/// One set of calls for both queues. A TryQueue's retry until they succeed, or the queue has ended.
template <class Call> __device__ Outcome retry(Call call) {
  for (;;) {
    if (Outcome outcome = call(); outcome.status != Status::full && outcome.status != Status::empty) return outcome;
  }
}
template <class T, Scope S> __device__ Outcome push(const Queue<T, S>& queue, T item) { return queue.push(Lane(), item); }
template <class T, Scope S> __device__ Outcome pop(const Queue<T, S>& queue, T& item) { return queue.pop(Lane(), item); }
template <class T, Scope S> __device__ Outcome push(const TryQueue<T, S>& queue, T item) {
  return retry([&] { return queue.try_push(Lane(), item); });
}
template <class T, Scope S> __device__ Outcome pop(const TryQueue<T, S>& queue, T& item) {
  return retry([&] { return queue.try_pop(Lane(), item); });
}

/// Counts each item under its own number, until the queue ends.
template <class Q> __global__ void tally(Q queue, u32* counts) {
  for (u32 item; pop(queue, item);) atomicAdd(&counts[item], 1);
}
template <class Q> __global__ void push_once(Q queue, u32* out) { out[0] = queue.len(), out[1] = u32(push(queue, 0u).status); }

template <class Q> void the_host_seeds_closes_and_aborts() {
  Memory memory(Q::bytes(512)), counts(4 * 512), out(8);
  Q queue = Q::at(memory.base, 512);
  Control control(queue);
  Words items = first_numbers(513);
  CHECK(control.seed(items.data(), 513) == Status::too_wide);
  CHECK(control.seed(items.data(), 500) == Status::ok && control.seed(nullptr, 0) == Status::ok);
  CHECK(control.seed(&items[500], 13) == Status::full && control.len() == 500);
  CHECK(control.seed(&items[500], 12) == Status::ok);
  control.close();
  CHECK(control.seed(items.data(), 1) == Status::closed);
  push_once<<<1, 1>>>(queue, out.base);
  CHECK(out.words() == Words{512, u32(Status::closed)} && control.len() == 512);
  tally<<<2, 64>>>(queue, counts.base);
  CHECK(counts.words() == Words(512, 1) && control.len() == 0);
  control.abort();
  push_once<<<1, 1>>>(queue, out.base);
  CHECK(out.words() == Words{0, u32(Status::aborted)});
}

template <class Q> void the_host_seeds_beside_a_running_kernel() {
  Memory memory(Q::bytes(128)), counts(4 * 5000);
  Q queue = Q::at(memory.base, 128);
  Control control(queue);
  CudaStream stream;
  Words items = first_numbers(5000);
  tally<<<4, 64, 0, stream>>>(queue, counts.base);
  for (u32 first = 0; first < 5000; first += 100) {
    Status status;
    while ((status = control.seed(&items[first], 100)) == Status::full) {}
    CHECK(status == Status::ok);
  }
  control.close();
  CHECK(counts.words() == Words(5000, 1));
}

/// A token's length and bytes follow from its number. Its bytes start at an address that is aligned to 16.
struct Token {
  u32 number, padding[3];
  unsigned char bytes[1008];
};
__host__ __device__ u32 length_of(u32 token) { return token * 37 % 1005; }
__host__ __device__ unsigned char byte_at(u32 offset) { return offset * 7 + offset / 256; }
constexpr u32 tokens = 2000;

__global__ void make_source(unsigned char* source) { source[threadIdx.x] = byte_at(threadIdx.x); }
/// The sources have every alignment.
template <class Group> __device__ void fill(const Group& group, Token& slot, u32 token, const unsigned char* source) {
  if (group.rank() == group.size() - 1) slot.number = token;
  copy_together(group, slot.bytes, source + token % 16, length_of(token));
}
template <class Group> __device__ void check(const Group& group, const Token& slot, u32* counts) {
  for (u32 index = group.rank(); index < length_of(slot.number); index += group.size()) {
    if (slot.bytes[index] != byte_at(slot.number % 16 + index)) atomicAdd(&counts[slot.number], 100);
  }
  if (group.is_leader()) atomicAdd(&counts[slot.number], 1);
}

/// Each workgroup is one group. Even ones push, and odd ones pop.
template <class Q, class Group> __device__ void pass(Q queue, Group group, const unsigned char* source, u32* counts) {
  for (u32 token = blockIdx.x / 2; token < tokens; token += gridDim.x / 2) {
    auto write = [&](Token& slot) { fill(group, slot, token, source); };
    auto read = [&](const Token& slot) { check(group, slot, counts); };
    if constexpr (std::is_same_v<Q, Queue<Token>>) {
      blockIdx.x % 2 ? queue.pop_in_place(group, read) : queue.push_in_place(group, write);
    } else {
      retry([&] { return blockIdx.x % 2 ? queue.try_pop_in_place(group, read) : queue.try_push_in_place(group, write); });
    }
  }
}
template <class Q> __global__ void pass_tokens(Q queue, const unsigned char* source, u32* counts) {
  if (blockDim.x > 32) pass(queue, Workgroup(), source, counts);
  if (blockDim.x <= 32) pass(queue, Wave::active(), source, counts);
}

template <class Q> void tokens_pass_in_place() {
  for (u32 threads : {1, 19, 32, 96}) {
    Memory memory(Q::bytes(8)), source(1024), counts(4 * tokens);
    auto* bytes = reinterpret_cast<unsigned char*>(source.base);
    make_source<<<1, 1024>>>(bytes);
    pass_tokens<<<40, threads>>>(Q::at(memory.base, 8), bytes, counts.base);
    CHECK(counts.words() == Words(tokens, 1));
  }
}

__global__ void send_tokens(StreamProducer<Token> out, const unsigned char* source) {
  for (u32 token = blockIdx.x; token < tokens; token += gridDim.x) {
    auto write = [&](Token& slot) { fill(Workgroup(), slot, token, source); };
    token % 2 ? out.push_in_place(Workgroup(), write) : retry([&] { return out.try_push_in_place(Workgroup(), write); });
  }
}

void tokens_reach_the_host_in_place() {
  HostConsumer<Token> rx(128);
  Memory source(1024);
  Words counts(tokens);
  make_source<<<1, 1024>>>(reinterpret_cast<unsigned char*>(source.base));
  send_tokens<<<201, 64>>>(rx.producer(), reinterpret_cast<unsigned char*>(source.base));
  rx.drain(cudaStreamDefault, [&](const Token& token) {
    for (u32 index = 0; index < length_of(token.number); ++index) CHECK(token.bytes[index] == byte_at(token.number % 16 + index));
    ++counts.at(token.number);
  });
  CHECK(counts == Words(tokens, 1));
}

__global__ void pop_some_once(TryQueue<u32> queue, u32* out) {
  Outcome popped = queue.try_pop_some(Wave::active(), out[threadIdx.x]);
  if (!popped) out[threadIdx.x] = 100 + u32(popped.status);
}

void a_wave_takes_what_there_is() {
  Memory memory(TryQueue<u32>::bytes(128)), out(4 * 4);
  auto queue = TryQueue<u32>::at(memory.base, 128);
  Control control(queue);
  constexpr u32 empty = 100 + u32(Status::empty), closed = 100 + u32(Status::closed);
  auto pop_some = [&] {
    pop_some_once<<<1, 4>>>(queue, out.base);
    return out.words();
  };
  CHECK(pop_some() == Words(4, empty));
  CHECK(control.seed(first_numbers(5).data(), 5) == Status::ok);
  CHECK(pop_some() == Words{0, 1, 2, 3});
  control.close();
  CHECK(pop_some() == Words{4, empty, empty, empty});
  CHECK(pop_some() == Words(4, closed));
}

/// Even waves fill a buffer and send its base. Odd ones, which are narrower, add it up and give it back.
__global__ void relay(Pool<u32> pool, Queue<u32> bases, u32 rounds, u32* out) {
  if (blockIdx.x % 2 && threadIdx.x >= 5) return;
  Wave wave = Wave::active();
  for (u32 round = 0, base = 0; round < rounds; ++round) {
    if (blockIdx.x % 2) {
      if (wave.is_leader()) bases.pop(Lane(), base);
      auto lease = pool.adopt(wave, base);
      atomicAdd(&out[0], *lease);
      *lease = 0;
    } else {
      auto lease = round % 2 ? pool.take(wave) : pool.take(wave, Deadline::after(~u64(0)));
      *lease = 1;
      base = lease.into_base(wave);
      if (wave.rank() == 31) bases.push(Lane(), base);
    }
  }
}
__global__ void adopt_strays(Pool<u32> pool, u32* out) {
  for (u32 base : {0u, 1u, 96u, ~0u}) out[1] += pool.adopt(Lane(), base).status() == Status::wrong_item;
  out[2] = pool.len();
}

void a_lease_travels_through_a_queue() {
  Memory state(Pool<u32>::bytes(3, 0)), cells(4 * 3 * 32), memory(Queue<u32>::bytes(4)), out(12);
  auto pool = Pool<u32>::over(state.base, cells.base, 3, 32);
  Control control(pool);
  CHECK(control.fill(Words(32, 9).data()) == Status::ok && control.len() == 1 && cells.words()[31] == 9);
  control.fill();
  CHECK(control.fill(Words(32).data()) == Status::full && control.len() == 3);
  relay<<<16, 32>>>(pool, Queue<u32>::at(memory.base, 4), 100, out.base);
  adopt_strays<<<1, 1>>>(pool, out.base);
  CHECK(out.words() == Words{8 * 100 * 5, 4, 3} && control.len() == 3);
}

__global__ void take_once(Pool<u32> pool, u32* out) { *out = u32(pool.take(Lane()).status()); }

void the_host_aborts_a_pool_beside_its_taker() {
  Memory memory(Pool<u32>::bytes(1, 32)), out(4);
  auto pool = Pool<u32>::at(memory.base, 1, 32);
  Control control(pool);
  CudaStream stream;
  take_once<<<1, 1, 0, stream>>>(pool, out.base);
  control.abort();
  CHECK(out.words() == Words{u32(Status::aborted)});
}

/// What two processes share: a pool, a queue of its bases, and a queue of replies.
struct Shared {
  using Buffers = Pool<u32, Scope::system>;
  using Bases = Queue<u32, Scope::system>;
  using Replies = TryQueue<u32, Scope::system>;
  static constexpr u32 part = 1 << 16, rounds = 10, waves = 8;

  explicit Shared(void* memory)
      : pool(Buffers::at(memory, 32, 32)),
        bases(Bases::at(static_cast<char*>(memory) + part, 16)),
        replies(Replies::at(static_cast<char*>(memory) + 2 * part, 128)) {}

  Buffers pool;
  Bases bases;
  Replies replies;
};

__global__ void ask(Shared shared) {
  for (u32 round = 0; round < Shared::rounds; ++round) {
    auto lease = shared.pool.take(Wave(~0u));
    *lease = threadIdx.x == 31 ? blockIdx.x * Shared::rounds + round : 0;
    if (u32 base = lease.into_base(Wave(~0u)); threadIdx.x == 0) shared.bases.push(Lane(), base);
  }
}
__global__ void answer(Shared shared) {
  for (u32 round = 0, base = 0; round < Shared::rounds; ++round) {
    if (threadIdx.x == 0) shared.bases.pop(Lane(), base);
    auto lease = shared.pool.adopt(Wave(~0u), base);
    if (threadIdx.x == 31) push(shared.replies, *lease);
  }
}

/// The second process. It reads the memory's handle from its standard input.
int be_the_peer() {
  cudaIpcMemHandle_t handle;
  void* memory;
  CHECK(std::fread(&handle, sizeof handle, 1, stdin) == 1);
  CUDA(cudaIpcOpenMemHandle(&memory, handle, cudaIpcMemLazyEnablePeerAccess));
  answer<<<Shared::waves, 32>>>(Shared(memory));
  CUDA(cudaDeviceSynchronize());
  CUDA(cudaIpcCloseMemHandle(memory));
  return 0;
}

void a_second_process_runs_beside_this_one() {
  Memory memory(3 * Shared::part), counts(4 * Shared::waves * Shared::rounds);
  Shared shared(memory.base);
  Control pool(shared.pool);
  Control replies(shared.replies);
  pool.fill();
  cudaIpcMemHandle_t handle;
  CUDA(cudaIpcGetMemHandle(&handle, memory.base));
  FILE* peer = popen(("/proc/" + std::to_string(getpid()) + "/exe peer").c_str(), "w");
  CHECK(peer && std::fwrite(&handle, sizeof handle, 1, peer) == 1);
  ask<<<Shared::waves, 32>>>(shared);
  CHECK(pclose(peer) == 0);
  replies.close();
  tally<<<1, 32>>>(shared.replies, counts.base);
  CHECK(counts.words() == Words(Shared::waves * Shared::rounds, 1) && pool.len() == 32);
}

/// With `alone`, it leaves out the tests that need two kernels to run at once.
int main(int count, char** arguments) {
  std::string role = count > 1 ? arguments[1] : "";
  if (role == "peer") return be_the_peer();
  run_tests({
      TEST(the_host_seeds_closes_and_aborts<Queue<u32>>),
      TEST(the_host_seeds_closes_and_aborts<TryQueue<u32>>),
      TEST(tokens_pass_in_place<Queue<Token>>),
      TEST(tokens_pass_in_place<TryQueue<Token>>),
      TEST(tokens_reach_the_host_in_place),
      TEST(a_wave_takes_what_there_is),
      TEST(a_lease_travels_through_a_queue),
  });
  if (role == "alone") return 0;
  run_tests({
      TEST(the_host_seeds_beside_a_running_kernel<Queue<u32>>),
      TEST(the_host_seeds_beside_a_running_kernel<TryQueue<u32>>),
      TEST(the_host_aborts_a_pool_beside_its_taker),
      TEST(a_second_process_runs_beside_this_one),
  });
}
