// Threads send the numbers below `items` to the host, each in both halves of a 16-byte item.

extern "C" __global__ void ours(const __grid_constant__ Rings<StreamProducer<Item>> rings, u64 items) {
  const StreamProducer<Item> ring = rings.ring[blockIdx.x % 4];
  Wave wave = Wave::active();
  for (u64 n = blockIdx.x * blockDim.x + threadIdx.x; n < items; n += gridDim.x * blockDim.x) {
    if (!ring.push(wave, Item{n, n})) return;
  }
}

extern "C" __global__ void fifo(const __grid_constant__ Rings<Fifo> rings, u64 items) {
  const Fifo ring = rings.ring[blockIdx.x % 4];
  for (u64 n = blockIdx.x * blockDim.x + threadIdx.x; n < items; n += gridDim.x * blockDim.x) ring.push(Item{n, n});
}
