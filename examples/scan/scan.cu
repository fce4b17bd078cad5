// One lane for each offset. Whichever lanes of a wave find the pattern push together.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

struct Streams { StreamProducer<u64> to_printer[4]; };

extern "C" __global__ void scan(const __grid_constant__ Streams streams, const char* pattern, u64 length,
                                const char* window, u64 starts, u64 window_offset) {
  u64 start = u64(blockIdx.x) * blockDim.x + threadIdx.x;
  if (start >= starts) return;
  Wave wave = Wave::active();
  u64 same = 0;
  while (same < length && window[start + same] == pattern[same]) ++same;
  Mask hits = wave.ballot(same == length);
  if (same == length) streams.to_printer[blockIdx.x % 4].push(Wave(hits), window_offset + start);
}
