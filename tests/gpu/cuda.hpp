// What the CUDA C++ test programs share.
#pragma once

#include <wavequeue/host.hpp>
#include <wavequeue/wavequeue.hpp>

#include "../cpp/check.hpp"

#define CUDA(...) CHECK((__VA_ARGS__) == cudaSuccess)

struct CudaStream {
  explicit CudaStream(unsigned flags = cudaStreamNonBlocking) { CUDA(cudaStreamCreateWithFlags(&stream, flags)); }
  CudaStream(const CudaStream&) = delete;
  ~CudaStream() { CUDA(cudaStreamDestroy(stream)); }

  operator cudaStream_t() const { return stream; }
  bool is_idle() const {
    cudaError_t state = cudaStreamQuery(stream);
    CHECK(state == cudaSuccess || state == cudaErrorNotReady);
    return state == cudaSuccess;
  }

  cudaStream_t stream;
};

/// The blocks for an `End`.
template <class End> struct CudaBlocks : wavequeue::host::Blocks {
  explicit CudaBlocks(size_t capacity) {
    pinned_bytes = End::pinned_bytes(capacity);
    device_bytes = End::device_bytes(capacity);
    CUDA(cudaHostAlloc(&pinned, pinned_bytes, cudaHostAllocMapped));
    CUDA(cudaHostGetDevicePointer(&pinned_on_device, pinned, 0));
    CUDA(cudaMalloc(&device, device_bytes));
  }
  CudaBlocks(const CudaBlocks&) = delete;
  ~CudaBlocks() {
    CUDA(cudaFree(device));
    CUDA(cudaFreeHost(pinned));
  }

  void zero_device(cudaStream_t stream) const { CUDA(cudaMemsetAsync(device, 0, device_bytes, stream)); }
};

/// A value that both the host and kernels reach.
template <class T> struct Pinned {
  Pinned() {
    CUDA(cudaMallocHost(&pointer, sizeof(T)));
    *pointer = T();
  }
  Pinned(const Pinned&) = delete;
  ~Pinned() { CUDA(cudaFreeHost(pointer)); }

  T* pointer;
};
