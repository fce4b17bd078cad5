// HostConsumer: a host::Consumer that owns its CUDA memory, for programs built with nvcc.
//
// Invariant: no CUDA call here invalidates a graph capture that is under way in another thread.
#ifndef WAVEQUEUE_HOST_CONSUMER_HPP
#define WAVEQUEUE_HOST_CONSUMER_HPP

#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#include <cstring>
#include <stdexcept>
#include <string>
#include <thread>

#include "host.hpp"

namespace wavequeue {
namespace detail {

inline void check_cuda(cudaError_t error) {
  if (error != cudaSuccess) throw std::runtime_error(std::string("CUDA: ") + cudaGetErrorString(error));
}

/// Calls `call` in relaxed capture mode. In the default mode, allocating, freeing or querying would
/// invalidate another thread's capture.
template <class Call> cudaError_t beside_captures(Call call) {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  if (cudaError_t error = cudaThreadExchangeStreamCaptureMode(&mode)) return error;
  cudaError_t result = call();
  cudaThreadExchangeStreamCaptureMode(&mode);
  return result;
}

/// Owns a CUDA resource, and gives it to `release` at the end.
template <class Resource, cudaError_t (*release)(Resource)> struct CudaOwned {
  Resource value = nullptr;

  CudaOwned() = default;
  CudaOwned(const CudaOwned&) = delete;
  CudaOwned& operator=(const CudaOwned&) = delete;
  ~CudaOwned() {
    if (value) beside_captures([&] { return release(value); });
  }
};

/// Tells whether all the work on a CUDA stream has finished.
///
/// Any use of the default stream invalidates a capture on a blocking stream, in every mode. So for that
/// stream this polls an event, and uses the stream only when that has passed and no such capture is under way.
class LaunchWatch {
 public:
  explicit LaunchWatch(cudaStream_t launches) : launches_(launches) {
    if (launches && launches != cudaStreamLegacy) return;
    check_cuda(beside_captures([&] { return cudaEventCreateWithFlags(&event_.value, cudaEventDisableTiming); }));
  }

  bool has_finished() const {
    cudaError_t state = beside_captures([&] { return query(); });
    if (state == cudaErrorNotReady) return false;
    check_cuda(state);
    return true;
  }

 private:
  cudaError_t query() const {
    if (cudaError_t state = event_.value ? cudaEventQuery(event_.value) : cudaSuccess) return state;
    cudaStreamCaptureStatus capture;
    cudaError_t state = cudaStreamIsCapturing(launches_, &capture);
    if (state == cudaErrorStreamCaptureImplicit) {
      cudaGetLastError();
      return cudaErrorNotReady;
    }
    if (state) return state;
    if (capture != cudaStreamCaptureStatusNone) return cudaErrorNotReady;
    state = cudaStreamQuery(launches_);
    if (state != cudaErrorNotReady || !event_.value) return state;
    state = cudaEventRecord(event_.value, launches_);
    return state ? state : cudaErrorNotReady;
  }

  cudaStream_t launches_;
  CudaOwned<cudaEvent_t, cudaEventDestroy> event_;
};

}  // namespace detail

/// Owns a stream to the host, and reads it from one thread. `Kind` is Ordered or Relaxed. CUDA's errors are
/// thrown. If a handler throws, the items before its own stay read, and the next read starts with its own.
template <class T, class Kind = Ordered> class HostConsumer {
 public:
  /// A stream on the current GPU. `capacity` is a power of two from 128 to 2^30.
  explicit HostConsumer(u64 capacity) : end_(allocate(capacity), capacity) {
    end_.set_spin(std::chrono::nanoseconds::max());
  }
  HostConsumer(const HostConsumer&) = delete;
  HostConsumer& operator=(const HostConsumer&) = delete;
  /// Aborts, and frees the memory. CUDA first waits for all of the GPU's kernels, which may still use the
  /// stream. A host::Consumer over memory of your own waits for none.
  ~HostConsumer() { abort(); }

  /// The handle to pass to kernels.
  StreamProducer<T, Kind> producer() const { return end_.producer(); }

  /// Passes up to `most` items to `handler`, and returns how many there were. It does not wait.
  template <class Handler> u64 try_read(u64 most, Handler handler) { return end_.try_read(most, handler).count; }

  /// Passes every item to `handler`, until the stream ends or all that was launched on `launches` has
  /// finished. So it comes after the launch. It does not end while a capture forbids querying `launches`.
  template <class Handler> Status drain(cudaStream_t launches, Handler handler) {
    detail::LaunchWatch watch(launches);
    return drain_until([&] { return watch.has_finished(); }, handler);
  }

  /// Passes every item to `handler`, until the stream ends, or `stop()` has returned true and all that was
  /// pushed before is read. It may start before the launch, and makes no CUDA call.
  /// Its result is that of host::Consumer's.
  template <class Stop, class Handler> Status drain_until(Stop stop, Handler handler) {
    bool is_idle = false;
    auto yield_if_idle = [&] {
      if (stop()) return true;
      if (std::exchange(is_idle, true)) std::this_thread::yield();
      return false;
    };
    return end_.drain_until(yield_if_idle, [&](const T& item) { is_idle = false, handler(item); });
  }

  /// Makes pushes fail with Status::aborted, where they would have waited.
  void abort() { end_.abort(); }

 private:
  using End = host::Consumer<T, Kind>;

  host::Blocks allocate(u64 capacity) {
    u64 pinned_bytes = End::pinned_bytes(capacity), device_bytes = End::device_bytes(capacity);
    auto call = [](auto step) { detail::check_cuda(detail::beside_captures(step)); };
    void* mapped = nullptr;
    call([&] { return cudaMalloc(&device_.value, device_bytes); });
    call([&] { return cudaHostAlloc(&pinned_.value, std::max(pinned_bytes, device_bytes), cudaHostAllocMapped); });
    call([&] { return cudaHostGetDevicePointer(&mapped, pinned_.value, 0); });
    // A copy on a stream of its own waits for no kernel, even if the GPU is full.
    detail::CudaOwned<cudaStream_t, cudaStreamDestroy> copies;
    std::memset(pinned_.value, 0, device_bytes);
    call([&] { return cudaStreamCreateWithFlags(&copies.value, cudaStreamNonBlocking); });
    call([&] { return cudaMemcpyAsync(device_.value, pinned_.value, device_bytes, cudaMemcpyHostToDevice, copies.value); });
    call([&] { return cudaStreamSynchronize(copies.value); });
    return {pinned_.value, mapped, pinned_bytes, device_.value, device_bytes};
  }

  // The device block is freed first, which is the call that waits.
  detail::CudaOwned<void*, cudaFreeHost> pinned_;
  detail::CudaOwned<void*, cudaFree> device_;
  End end_;
};

}  // namespace wavequeue

#endif
#endif
