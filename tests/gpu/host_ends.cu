// The host's ends in C++, and their owner, on a GPU. It is a program of its own: see docs/gpu.md.
#include <algorithm>
#include <atomic>
#include <functional>
#include <thread>
#include <vector>

#include "cuda.hpp"

using namespace wavequeue;

constexpr u32 workgroups = 11, threads = 96, lanes = workgroups * threads;

/// Every word follows from the first. Its size is no multiple of 7 or of 8.
struct Command {
  u32 id, inverse, square, cube, hash;
};

__host__ __device__ Command command_of(u32 id) { return {id, ~id, id * id, id * id * id, id * 0x9e3779b9}; }
__device__ u32 lane_index() { return blockIdx.x * threads + threadIdx.x; }

/// Counts the commands that a handler carries out.
struct Tally {
  explicit Tally(u32 commands) : times(commands) {}

  void operator()(const Command& command) {
    Command expected = command_of(command.id);
    CHECK(std::memcmp(&command, &expected, sizeof command) == 0);
    ++times.at(command.id);
  }
  bool has_each_once() const { return size_t(std::count(times.begin(), times.end(), 1u)) == times.size(); }

  std::vector<u32> times;
};

template <class Kind> __global__ void send(StreamProducer<Command, Kind> out, u32 rounds) {
  for (u32 round = 0; round < rounds; ++round) out.push(Wave::active(), command_of(lane_index() * rounds + round));
}

template <class Kind> void each_command_comes_once() {
  HostConsumer<Command, Kind> commands(128);
  Tally tally(20 * lanes);
  send<<<workgroups, threads>>>(commands.producer(), 20);
  commands.drain(cudaStreamDefault, std::ref(tally));
  CHECK(tally.has_each_once());
}

void a_handler_that_throws_repeats_no_earlier_command() {
  HostConsumer<Command> commands(2048);
  Tally tally(lanes);
  send<<<workgroups, threads>>>(commands.producer(), 1);
  CUDA(cudaDeviceSynchronize());
  u32 calls = 0;
  auto handler = [&](const Command& command) {
    if (++calls == 101) throw std::runtime_error("no route");
    tally(command);
  };
  CHECK(throws<std::runtime_error>("no route", [&] { commands.drain(cudaStreamDefault, handler); }));
  commands.drain(cudaStreamDefault, handler);
  CHECK(tally.has_each_once());
}

void a_drain_may_start_before_the_launch() {
  HostConsumer<Command> commands(128);
  Tally tally(lanes);
  std::atomic<bool> is_draining{false}, has_finished{false};
  auto stop = [&] {
    is_draining = true;
    return has_finished.load();
  };
  std::thread proxy([&] { commands.drain_until(stop, std::ref(tally)); });
  while (!is_draining) std::this_thread::yield();
  send<<<workgroups, threads>>>(commands.producer(), 1);
  CUDA(cudaDeviceSynchronize());
  has_finished = true;
  proxy.join();
  CHECK(tally.has_each_once());
}

struct Results {
  u32 of[lanes];
};

/// Adds to `matches` if the lane's result is there once its command is handled.
template <class Kind> __global__ void call(StreamProducer<Command, Kind> out, const Results* results, u32* matches) {
  Wave wave = Wave::active();
  u64 last = out.push(wave, command_of(lane_index())).position + wave.size() - 1;
  if (out.wait_handled(wave, last) == Status::ok && results->of[lane_index()] == ~lane_index()) atomicAdd(matches, 1);
}

/// The host writes its results only once it finds nothing more to read.
template <class Kind> void kernels_see_only_what_is_complete() {
  using End = host::Consumer<Command, Kind>;
  CudaStream stream;
  CudaBlocks<End> blocks(128);
  Pinned<Results> results;
  Pinned<u32> matches;
  End commands(blocks, 128);
  blocks.zero_device(stream);
  call<<<workgroups, threads, 0, stream>>>(commands.producer(), results.pointer, matches.pointer);
  for (u64 read = 0; read < lanes;) {
    std::vector<u32> pending;
    auto note = [&](const Command& command, u64) { pending.push_back(command.id); };
    while (commands.read_pending(7, note, [&] { return !pending.empty(); })) {}
    for (u32 id : pending) results.pointer->of[id] = ~id;
    commands.complete(read += pending.size());
  }
  CUDA(cudaStreamSynchronize(stream));
  CHECK(*matches.pointer == lanes);
}

__global__ void echo(StreamConsumer<Command> in, StreamProducer<Command> out) {
  Command command;
  while (in.pop(Lane(), command)) out.push(Lane(), command);
}

void commands_go_there_and_back_after_each_reset() {
  using Down = host::Producer<Command>;
  using Up = host::Consumer<Command>;
  CudaStream stream;
  CudaBlocks<Down> down_blocks(128);
  CudaBlocks<Up> up_blocks(128);
  Down down(down_blocks, 128);
  Up up(up_blocks, 128);
  for (u32 count : {500, 70, 300}) {
    down_blocks.zero_device(stream);
    up_blocks.zero_device(stream);
    echo<<<workgroups, 1, 0, stream>>>(down.consumer(), up.producer());
    std::thread feeder([&] {
      for (u32 id = 0; id < count; ++id) CHECK(down.push(command_of(id)).position == id + 1);
      CHECK(down.quiet() == Status::ok);
      down.close();
    });
    Tally tally(count);
    up.drain_until([&] { return stream.is_idle(); }, tally);
    feeder.join();
    CHECK(tally.has_each_once());
    down.reset();
    up.reset();
  }
}

/// Stays for a while after the abort, and then uses the stream once more.
__global__ void outstay(StreamProducer<u32> out, u32* has_left) {
  while (out.push(Lane(), 7u)) {}
  for (Deadline deadline = Deadline::after(50'000'000); !deadline.has_passed();) {}
  out.close();
  *has_left = 1;
}

void the_owner_frees_nothing_that_a_kernel_still_uses() {
  CudaStream stream;
  Pinned<u32> has_left;
  {
    HostConsumer<u32> items(128);
    outstay<<<1, 1, 0, stream>>>(items.producer(), has_left.pointer);
  }
  CHECK(*has_left.pointer == 1);
  CUDA(cudaStreamSynchronize(stream));
}

int main() {
  run_tests({
      TEST(each_command_comes_once<Ordered>),
      TEST(each_command_comes_once<Relaxed>),
      TEST(a_handler_that_throws_repeats_no_earlier_command),
      TEST(a_drain_may_start_before_the_launch),
      TEST(kernels_see_only_what_is_complete<Ordered>),
      TEST(kernels_see_only_what_is_complete<Relaxed>),
      TEST(commands_go_there_and_back_after_each_reset),
      TEST(the_owner_frees_nothing_that_a_kernel_still_uses),
  });
}
