// The owner of a stream to the host, for programs built with nvcc. host_reader.hpp has its protocol.
#ifndef WAVEQUEUE_HOST_CONSUMER_HPP
#define WAVEQUEUE_HOST_CONSUMER_HPP

#include "host_reader.hpp"

#if defined(WAVEQUEUE_HAS_HOST) && defined(__NVCC__)
#include <cstring>
#include <stdexcept>
#include <string>
#include <thread>

namespace wavequeue {

/// Owns a stream to the host, and reads it from one thread. `Kind` is Ordered or Relaxed. CUDA's errors are thrown.
template <class T, class Kind = Ordered> class HostConsumer {
 public:
  /// A stream on the current GPU. `capacity` is a power of two from 128 to 2^30.
  explicit HostConsumer(u64 capacity) : reader_(allocate(memory_, capacity)) {}
  HostConsumer(const HostConsumer&) = delete;
  HostConsumer& operator=(const HostConsumer&) = delete;
  /// Aborts, and waits for the GPU's kernels, which may still use the stream.
  ~HostConsumer() {
    abort();
    cudaDeviceSynchronize();
  }

  /// The handle to pass to kernels.
  StreamProducer<T, Kind> producer() const { return reader_.producer(); }

  /// Passes up to `most` items to `handle`, and returns how many there were. It does not wait.
  template <class Handle> u64 try_read(u64 most, Handle handle) {
    return reader_.try_read(most, [&](const T& item) { handle(item); });
  }

  /// Passes every item to `handle`, until a kernel closes the stream or all that was launched on
  /// `launches` has finished.
  template <class Handle> void drain(cudaStream_t launches, Handle handle) {
    for (bool finished = false;;) {
      if (try_read(1024, [&](const T& item) { handle(item); })) continue;
      if (finished || reader_.is_drained()) return;
      cudaError_t state = cudaStreamQuery(launches);
      finished = state != cudaErrorNotReady;
      if (finished) check(state);
      std::this_thread::yield();
    }
  }

  /// Makes pushes fail with Status::aborted, where they would have waited.
  void abort() { reader_.abort(); }

 private:
  using Reader = detail::HostReader<T, Kind>;

  struct Memory {
    u64* device = nullptr;
    u64* host = nullptr;
    ~Memory() {
      cudaFree(device);
      cudaFreeHost(host);
    }
  };

  static Reader allocate(Memory& memory, u64 capacity) {
    if (capacity < 128 || capacity > u64(1) << 30 || (capacity & (capacity - 1))) {
      throw std::invalid_argument("the capacity must be a power of two from 128 to 2^30");
    }
    check(cudaMalloc(&memory.device, Reader::device_bytes));
    check(cudaMemset(memory.device, 0, Reader::device_bytes));
    check(cudaStreamSynchronize(nullptr));
    check(cudaHostAlloc(&memory.host, Reader::host_bytes(capacity), cudaHostAllocMapped));
    std::memset(memory.host, 0, Reader::host_bytes(capacity));
    return Reader(memory.device, memory.host, capacity);
  }

  static void check(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
  }

  Memory memory_;
  Reader reader_;
};

}  // namespace wavequeue

#endif
#endif
