// The host's end of a stream, for programs built with nvcc. Rust has its own, in src/stream.
//
// Invariant: the slots from the cursor on whose stamps have come are this thread's, until it stores
// the cursor again.
#ifndef WAVEQUEUE_HOST_CONSUMER_HPP
#define WAVEQUEUE_HOST_CONSUMER_HPP

#include "stream_producer.hpp"

#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#include <stdexcept>
#include <string>
#include <thread>

namespace wavequeue {

/// Owns a stream to the host, and reads it from one thread. CUDA's errors are thrown.
template <class T> class HostConsumer {
 public:
  /// A stream on the current GPU. `capacity` is a power of two from 128 to 2^30.
  explicit HostConsumer(u64 capacity) {
    if (capacity < 128 || capacity > u64(1) << 30 || (capacity & (capacity - 1))) {
      throw std::invalid_argument("the capacity must be a power of two from 128 to 2^30");
    }
    const u64 stamps_at = 256, slots_at = stamps_at + 4 * capacity, bytes = slots_at + sizeof(T) * capacity;
    check(cudaMalloc(&memory_.device, 256));
    check(cudaMemset(memory_.device, 0, 256));
    check(cudaStreamSynchronize(nullptr));
    check(cudaHostAlloc(&memory_.host, bytes, cudaHostAllocMapped));
    memset(memory_.host, 0, slots_at);
    // With unified addressing, a kernel finds pinned memory where the host does.
    char* host = reinterpret_cast<char*>(memory_.host);
    ring_ = {memory_.device, memory_.device + 16, memory_.device + 17,
             cursor(), aborted(), memory_.host + 16,
             reinterpret_cast<u32*>(host + stamps_at), reinterpret_cast<detail::Slot<T>*>(host + slots_at),
             detail::Laps::of(capacity)};
  }
  HostConsumer(const HostConsumer&) = delete;
  HostConsumer& operator=(const HostConsumer&) = delete;
  /// Aborts, and waits for the GPU's kernels, which may still use the stream.
  ~HostConsumer() {
    abort();
    cudaDeviceSynchronize();
  }

  /// The handle to pass to kernels.
  StreamProducer<T> producer() const { return ring_; }

  /// Passes up to `most` items to `handle`, and returns how many there were. It does not wait.
  template <class Handle> u64 try_read(u64 most, Handle handle) {
    u64 next = *cursor(), count = 0;
    // Acquire: pairs with the fence in `StreamProducer::push_each`.
    for (; count < most && __atomic_load_n(&ring_.stamps[ring_.laps.slot(next)], __ATOMIC_ACQUIRE) == ring_.laps.lap(next) + 1; ++count) {
      handle(static_cast<const T&>(ring_.slots[ring_.laps.slot(next++)].item));
    }
    // Release: pairs with the load in `StreamProducer::host_cursor`.
    if (count) __atomic_store_n(cursor(), next, __ATOMIC_RELEASE);
    return count;
  }

  /// Passes every item to `handle`, until a kernel closes the stream or all that was launched on
  /// `launches` has finished.
  template <class Handle> void drain(cudaStream_t launches, Handle handle) {
    for (bool finished = false;;) {
      if (try_read(1024, [&](const T& item) { handle(item); })) continue;
      if (finished || __atomic_load_n(ring_.end, __ATOMIC_RELAXED) == (detail::closed_bit | *cursor())) return;
      cudaError_t state = cudaStreamQuery(launches);
      finished = state != cudaErrorNotReady;
      if (finished) check(state);
      std::this_thread::yield();
    }
  }

  /// Makes pushes fail with Status::aborted, where they would have waited.
  void abort() {
    // Release: pairs with the load in `StreamProducer::refresh`.
    __atomic_store_n(aborted(), 1, __ATOMIC_RELEASE);
  }

 private:
  struct Memory {
    u64* device = nullptr;
    u64* host = nullptr;
    ~Memory() {
      cudaFree(device);
      cudaFreeHost(host);
    }
  };

  static void check(cudaError_t error) {
    if (error != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
  }
  u64* cursor() const { return memory_.host; }
  u64* aborted() const { return memory_.host + 1; }

  Memory memory_;
  StreamProducer<T> ring_;
};

}  // namespace wavequeue

#endif
#endif
