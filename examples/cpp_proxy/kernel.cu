// Each workgroup fills its chunk, has a proxy copy it, and takes a reply.
#include "job.hpp"

using wavequeue::Lane;

__global__ void put_chunks(Job job) {
  const Link& link = job.links[blockIdx.x % proxies];
  u32 index = blockIdx.x * chunk_words + threadIdx.x, replay = job.replays[blockIdx.x];
  job.chunks[index] = (index + 1) * (replay + 1);
  __syncthreads();

  u64 position = threadIdx.x == 0 ? link.puts.push(Lane(), Put{blockIdx.x}).position : 0;
  if (link.puts.wait_handled(wavequeue::Workgroup(), position) != wavequeue::Status::ok) return;
  // The copy is complete, so the chunk may change. Had it only been started, this would spoil the sum.
  job.chunks[index] = 0;

  Reply reply;
  if (threadIdx.x != 0 || !link.replies.pop(Lane(), reply)) return;
  atomicAdd(&job.totals[reply.workgroup], reply.sum);
  job.replays[blockIdx.x] = replay + 1;
}

void launch(const Job& job, GPU(Stream_t) stream) {
  put_chunks<<<workgroups, chunk_words, 0, stream>>>(job);
  check(GPU(GetLastError)());
}
