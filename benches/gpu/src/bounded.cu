// Calls that may give up, beside those that wait. One lane of each wave makes them, and retries each refusal.
// It follows fifo.cu.

/// `Mixed` gives every other wave a deadline.
enum class How { waits, tries, deadline, mixed };
constexpr u64 patience = 1000000;

__device__ u32 wave_id() { return (blockIdx.x * blockDim.x + threadIdx.x) / 32; }

/// Has `call()` or `call(deadline)` succeed.
template <How H, class Call> __device__ void succeed(Call call) {
  if (H == How::waits || (H == How::mixed && wave_id() % 2)) {
    call();
  } else {
    while (!call(Deadline::after(H == How::tries ? 0 : patience))) {}
  }
}

template <How H> __device__ void push_one(const StreamProducer<Item>& ring, Item item) {
  if constexpr (H == How::tries) {
    while (!ring.try_push(Lane(), item)) {}
  } else {
    succeed<H>([&](auto... deadline) { return ring.push(Lane(), item, deadline...); });
  }
}
template <How> __device__ void push_one(const Fifo& ring, Item item) { ring.push(item); }

/// All the numbers below the total go in once.
template <How H, class Ring> __device__ void pushes(const Ring ring, u32 each) {
  if (threadIdx.x % 32) return;
  for (u64 next = u64(wave_id()) * each, end = next + each; next < end; ++next) push_one<H>(ring, Item{next, next});
}

template <How H> __device__ void pops(StreamConsumer<u64> in, u32 each, u64* total) {
  if (threadIdx.x % 32) return;
  u64 sum = 0, item = 0;
  for (u32 round = 0; round < each; ++round, sum += item) {
    succeed<H>([&](auto... deadline) { return in.pop(Lane(), item, deadline...); });
  }
  atomicAdd(total, sum);
}

template <How H> __device__ void takes(Pool<u32> pool, u32 each) {
  if (threadIdx.x % 32) return;
  for (u32 round = 0; round < each; ++round) {
    succeed<H>([&](auto... deadline) {
      auto lease = H == How::tries ? pool.try_take(Lane()) : pool.take(Lane(), deadline...);
      if (lease) *lease += 1;
      return bool(lease);
    });
  }
}

#define KERNELS(how)                                                                                                         \
  extern "C" __global__ void push_##how(Rings<StreamProducer<Item>> rings, u32 each) { pushes<How::how>(rings.ring[0], each); } \
  extern "C" __global__ void pop_##how(StreamConsumer<u64> in, u32 each, u64* total) { pops<How::how>(in, each, total); }    \
  extern "C" __global__ void take_##how(Pool<u32> pool, u32 each) { takes<How::how>(pool, each); }

KERNELS(waits)
KERNELS(tries)
KERNELS(deadline)
KERNELS(mixed)
extern "C" __global__ void push_fifo(Rings<Fifo> rings, u32 each) { pushes<How::waits>(rings.ring[0], each); }
