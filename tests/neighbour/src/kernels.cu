// Comes after the device header.
using namespace wavequeue;

// Stands for somebody else's long kernel. It ends when the host says so, or after ten seconds.
extern "C" __global__ void hold(const volatile u32* release) {
  for (Deadline end = Deadline::after(10'000'000'000); !*release && !end.has_passed();) {}
}

extern "C" __global__ void count_up(StreamProducer<u32> out) {
  out.push(Wave::active(), blockIdx.x * blockDim.x + threadIdx.x);
}

// Each request passes through a queue and a cell of a pool, and comes back doubled.
extern "C" __global__ void serve(StreamConsumer<u32> in, TryQueue<u32> queue, Pool<u32> pool, StreamProducer<u32> out) {
  pool.fill(0);
  for (u32 item; in.pop(Lane(), item);) {
    auto cell = pool.take(Lane());
    if (queue.try_push(Lane(), 2 * item) && queue.try_pop(Lane(), *cell)) out.push(Lane(), *cell);
  }
}
