// Both kinds of stream to a host in C++. It is a program of its own: see docs/gpu.md.
#include <cstdio>
#include <cstring>
#include <vector>
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

constexpr u32 workgroups = 16, threads = 96, rounds = 50;

/// Every word follows from the first. Its size is no multiple of 7 or of 8.
struct Command {
  u32 id, inverse, square, cube, hash;
};

__host__ __device__ Command command_of(u32 id) { return {id, ~id, id * id, id * id * id, id * 0x9e3779b9}; }

template <class Kind> __global__ void send(StreamProducer<Command, Kind> out) {
  for (u32 round = 0; round < rounds; ++round) {
    out.push(Wave::active(), command_of((blockIdx.x * threads + threadIdx.x) * rounds + round));
  }
}

template <class Kind> bool each_command_comes_once(const char* kind) {
  HostConsumer<Command, Kind> commands(128);
  std::vector<u32> times(workgroups * threads * rounds);
  send<<<workgroups, threads>>>(commands.producer());
  bool is_right = true;
  commands.drain(cudaStreamDefault, [&](const Command& command) {
    Command expected = command_of(command.id);
    is_right &= std::memcmp(&command, &expected, sizeof command) == 0;
    ++times.at(command.id);
  });
  for (u32 count : times) is_right &= count == 1;
  std::printf("%s: %s\n", kind, is_right ? "ok" : "FAILED");
  return is_right;
}

int main() {
  bool ordered = each_command_comes_once<Ordered>("ordered"), relaxed = each_command_comes_once<Relaxed>("relaxed");
  return ordered && relaxed ? 0 : 1;
}
