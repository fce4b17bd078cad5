// A runtime with its own memory, streams and graph, which adds wavequeue for its commands and replies.
// A plain C++ compiler builds this file.
#include <thread>
#include <vector>

#include "proxy.hpp"

constexpr u32 replays = 2000;

u64 expected_total(u32 workgroup) {
  u64 total = 0;
  for (u32 replay = 1; replay <= replays; ++replay) {
    for (u32 word = 1; word <= chunk_words; ++word) total += (workgroup * chunk_words + word) * replay;
  }
  return total;
}

int main() {
  GPU(Stream_t) launches = new_stream();
  Job job{};
  job.chunks = static_cast<u32*>(allocate_zeroed(sizeof(u32) * workgroups * chunk_words, launches));
  job.replays = static_cast<u32*>(allocate_zeroed(sizeof(u32) * workgroups, launches));
  job.totals = static_cast<u64*>(allocate_zeroed(sizeof(u64) * workgroups, launches));
  std::vector<Proxy> team;
  for (Link& link : job.links) link = team.emplace_back(job.chunks, launches).link();

  // The handles are plain values, and positions go on from one replay to the next.
  GPU(GraphExec_t) graph = capture(launches, [&] { launch(job, launches); });

  std::atomic<bool> stop{false};
  std::vector<std::thread> threads;
  for (Proxy& proxy : team) threads.emplace_back([&] { proxy.run(stop); });
  for (u32 replay = 0; replay < replays; ++replay) {
    check(GPU(GraphLaunch)(graph, launches));
    check(GPU(StreamSynchronize)(launches));
  }
  stop = true;
  for (std::thread& thread : threads) thread.join();

  u64 totals[workgroups];
  check(GPU(Memcpy)(totals, job.totals, sizeof totals, GPU(MemcpyDeviceToHost)));
  for (u32 workgroup = 0; workgroup < workgroups; ++workgroup) {
    if (totals[workgroup] == expected_total(workgroup)) continue;
    std::fprintf(stderr, "cpp_proxy: workgroup %u has %llu, and not %llu\n", workgroup, totals[workgroup], expected_total(workgroup));
    return 1;
  }
  std::printf("%u replays, %u copies through %u proxies: every total is the CPU's\n", replays, replays * workgroups, proxies);
}
