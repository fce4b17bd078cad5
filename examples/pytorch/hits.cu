// A kernel that streams a tensor's large values to the host. hits.py compiles it at run time.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

struct Hit {
  u32 index;
  float value;
};

extern "C" __global__ void find(const float* values, u32 count, float threshold, StreamProducer<Hit> out) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count && values[index] > threshold) out.push(Wave::active(), Hit{index, values[index]});
}
