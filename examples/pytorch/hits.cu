// A kernel that streams a tensor's large values to the host, and the C calls that hits.py makes.
#include <wavequeue/host.hpp>
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

struct Hit {
  u32 index;
  float value;
};
using Hits = host::Consumer<Hit>;

__global__ void find(const float* values, u32 count, float threshold, StreamProducer<Hit> out) {
  u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index < count && values[index] > threshold) out.push(Wave::active(), Hit{index, values[index]});
}

constexpr u64 capacity = 4096;

extern "C" {

u64 hits_pinned_bytes() { return Hits::pinned_bytes(capacity); }
u64 hits_device_bytes() { return Hits::device_bytes(capacity); }

/// Returns why the blocks were refused, or null.
const char* hits_open(Hits** hits, void* pinned, u64 pinned_bytes, void* device, u64 device_bytes) try {
  void* mapped;
  if (cudaError_t error = cudaHostGetDevicePointer(&mapped, pinned, 0)) return cudaGetErrorString(error);
  *hits = new Hits({pinned, mapped, pinned_bytes, device, device_bytes}, capacity);
  return nullptr;
} catch (const std::exception& error) {
  static thread_local std::string cause;
  return (cause = error.what()).c_str();
}

/// Returns why the launch failed, or null.
const char* hits_find(Hits* hits, const float* values, u32 count, float threshold, cudaStream_t stream) {
  find<<<count / 256 + 1, 256, 0, stream>>>(values, count, threshold, hits->producer());
  cudaError_t error = cudaGetLastError();
  return error ? cudaGetErrorString(error) : nullptr;
}

u64 hits_read(Hits* hits, Hit* out, u64 most) {
  return hits->try_read(most, [&](const Hit& hit) { *out++ = hit; }).count;
}

void hits_close(Hits* hits) {
  hits->abort();
  delete hits;
}
}
