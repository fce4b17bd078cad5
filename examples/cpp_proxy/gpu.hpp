// The runtime's own use of CUDA or HIP. It is the only file that differs between the two.
// The HIP build is compiled and linked, but has not run.
#pragma once

#include <cstdio>
#include <cstdlib>

#ifdef __HIP_PLATFORM_AMD__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#include <cuda_runtime.h>
#define GPU(name) cuda##name
#endif

inline void check(GPU(Error_t) error) {
  if (error == GPU(Success)) return;
  std::fprintf(stderr, "cpp_proxy: %s\n", GPU(GetErrorString)(error));
  std::_Exit(1);
}

// Like most runtimes, this one keeps its memory and streams until the process ends.

inline void* allocate_pinned(size_t bytes) {
  void* block;
#ifdef __HIP_PLATFORM_AMD__
  check(hipHostMalloc(&block, bytes, hipHostMallocMapped | hipHostMallocCoherent));
#else
  check(cudaHostAlloc(&block, bytes, cudaHostAllocMapped));
#endif
  return block;
}

inline void* device_address_of(void* pinned) {
  void* address;
  check(GPU(HostGetDevicePointer)(&address, pinned, 0));
  return address;
}

/// The zeroes are there for all later work on `stream`.
inline void* allocate_zeroed(size_t bytes, GPU(Stream_t) stream) {
  void* block;
  check(GPU(Malloc)(&block, bytes));
  check(GPU(MemsetAsync)(block, 0, bytes, stream));
  return block;
}

inline GPU(Stream_t) new_stream() {
  GPU(Stream_t) stream;
  check(GPU(StreamCreateWithFlags)(&stream, GPU(StreamNonBlocking)));
  return stream;
}

inline GPU(Event_t) new_event() {
  GPU(Event_t) event;
  check(GPU(EventCreateWithFlags)(&event, GPU(EventDisableTiming)));
  return event;
}

inline bool has_passed(GPU(Event_t) event) {
  GPU(Error_t) state = GPU(EventQuery)(event);
  if (state == GPU(ErrorNotReady)) return false;
  check(state);
  return true;
}

/// A graph of whatever `launch` puts on `stream`.
template <class Launch> GPU(GraphExec_t) capture(GPU(Stream_t) stream, Launch launch) {
  GPU(Graph_t) graph;
  GPU(GraphExec_t) ready;
  check(GPU(StreamBeginCapture)(stream, GPU(StreamCaptureModeGlobal)));
  launch();
  check(GPU(StreamEndCapture)(stream, &graph));
  check(GPU(GraphInstantiateWithFlags)(&ready, graph, 0));
  check(GPU(GraphDestroy)(graph));
  return ready;
}
