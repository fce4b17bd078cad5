// The header beside other work in the same process. It is a program of its own: see docs/gpu.md.
// Its kernels must run at once, so it does not run under compute-sanitizer.
#include <atomic>
#include <thread>

#include "cuda.hpp"

using namespace wavequeue;

constexpr u32 workgroups = 11, threads = 96, lanes = workgroups * threads;

__global__ void send(StreamProducer<u32> out) { out.push(Wave::active(), 1u); }

/// Runs until it is released, or for long enough that a call which waits for it fails its test.
__global__ void stranger(const volatile u32* is_released) {
  for (Deadline deadline = Deadline::after(3'000'000'000); !*is_released && !deadline.has_passed();) {}
}

__global__ void add_one(u32* count) { ++*count; }

/// CUDA loads a kernel at its first launch, and may wait for running kernels to do so.
template <class Kernel> void preload(Kernel kernel) {
  cudaFuncAttributes attributes;
  CUDA(cudaFuncGetAttributes(&attributes, kernel));
}

void nothing_waits_for_a_stranger_but_the_owners_destructor() {
  using End = host::Consumer<u32>;
  CudaStream theirs(cudaStreamDefault), ours;
  CudaBlocks<End> blocks(128);
  Pinned<u32> is_released;
  blocks.zero_device(ours);
  preload(send);
  stranger<<<1, 1, 0, theirs>>>(is_released.pointer);

  u32 sum = 0;
  {
    End end(blocks, 128);
    send<<<workgroups, threads, 0, ours>>>(end.producer());
    end.drain_until([&] { return ours.is_idle(); }, [&](u32 item) { sum += item; });
  }
  CHECK(sum == lanes && !theirs.is_idle());

  HostConsumer<u32> owner(128);
  send<<<workgroups, threads, 0, ours>>>(owner.producer());
  owner.drain(ours, [&](u32 item) { sum += item; });
  CHECK(sum == 2 * lanes && !theirs.is_idle());
  *is_released.pointer = 1;
}

/// Calls `work(end_capture)` while another thread captures a graph, and checks that the graph is whole.
template <class Work> void beside_a_capture(unsigned flags, Work work) {
  CudaStream theirs(flags);
  Pinned<u32> count;
  std::atomic<bool> has_begun{false}, may_end{false};
  cudaGraph_t graph;
  std::thread capturer([&] {
    CUDA(cudaStreamBeginCapture(theirs, cudaStreamCaptureModeGlobal));
    add_one<<<1, 1, 0, theirs>>>(count.pointer);
    has_begun = true;
    while (!may_end) std::this_thread::yield();
    add_one<<<1, 1, 0, theirs>>>(count.pointer);
    CUDA(cudaStreamEndCapture(theirs, &graph));
  });
  while (!has_begun) std::this_thread::yield();
  work([&] { may_end = true; });
  may_end = true;
  capturer.join();
  cudaGraphExec_t ready;
  CUDA(cudaGraphInstantiateWithFlags(&ready, graph, 0));
  CUDA(cudaGraphLaunch(ready, theirs));
  CUDA(cudaStreamSynchronize(theirs));
  CHECK(*count.pointer == 2);
  CUDA(cudaGraphExecDestroy(ready));
  CUDA(cudaGraphDestroy(graph));
}

template <unsigned Flags> void an_owners_whole_life_leaves_a_capture_untouched() {
  CudaStream ours;
  preload(send);
  beside_a_capture(Flags, [&](auto) {
    HostConsumer<u32> owner(128);
    u32 sum = 0;
    send<<<workgroups, threads, 0, ours>>>(owner.producer());
    owner.drain(ours, [&](u32 item) { sum += item; });
    CHECK(sum == lanes);
  });
}

/// A capture on a blocking stream forbids querying the default stream, so the drain outlasts it.
template <unsigned Flags> void a_drain_of_the_default_stream_leaves_a_capture_untouched() {
  HostConsumer<u32> owner(2048);
  u32 sum = 0;
  send<<<workgroups, threads>>>(owner.producer());
  CUDA(cudaDeviceSynchronize());
  beside_a_capture(Flags, [&](auto end_capture) {
    std::thread ender([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      end_capture();
    });
    owner.drain(cudaStreamDefault, [&](u32 item) { sum += item; });
    ender.join();
  });
  CHECK(sum == lanes);
  CUDA(cudaGetLastError());
}

constexpr u32 items = 5000;

__global__ void produce(Queue<u32> queue) {
  for (u32 item = 0; item < items; ++item) queue.push(Lane(), item);
}

__global__ void consume(Queue<u32> queue, u32* in_order) {
  u32 count = 0;
  for (u32 turn = 0, item; turn < items; ++turn) count += queue.pop(Lane(), item) && item == turn;
  *in_order = count;
}

/// The capacity is odd, too.
void two_loaded_kernels_may_wait_for_each_other() {
  CudaStream first, second;
  Pinned<u32> in_order;
  void* memory;
  CUDA(cudaMalloc(&memory, Queue<u32>::bytes(1000)));
  CUDA(cudaMemset(memory, 0, Queue<u32>::bytes(1000)));
  CUDA(cudaDeviceSynchronize());
  preload(produce);
  preload(consume);
  consume<<<1, 1, 0, first>>>(Queue<u32>::at(memory, 1000), in_order.pointer);
  produce<<<1, 1, 0, second>>>(Queue<u32>::at(memory, 1000));
  CUDA(cudaDeviceSynchronize());
  CHECK(*in_order.pointer == items);
  CUDA(cudaFree(memory));
}

int main() {
  run_tests({
      TEST(two_loaded_kernels_may_wait_for_each_other),
      TEST(nothing_waits_for_a_stranger_but_the_owners_destructor),
      TEST(an_owners_whole_life_leaves_a_capture_untouched<cudaStreamNonBlocking>),
      TEST(an_owners_whole_life_leaves_a_capture_untouched<cudaStreamDefault>),
      TEST(a_drain_of_the_default_stream_leaves_a_capture_untouched<cudaStreamNonBlocking>),
      TEST(a_drain_of_the_default_stream_leaves_a_capture_untouched<cudaStreamDefault>),
  });
}
