// `Histogram::count`, as a kernel.
extern "C" __global__ void count(Runtime runtime, u64 samples, u64 bins, u64* checksum) {
  Shmem shmem(runtime);
  Wave wave = whole_wave();
  u64 pes = shmem.n_pes(), lanes = gridDim.x * blockDim.x, sum = 0;
  for (u64 first = shmem.my_pe() * lanes + blockIdx.x * blockDim.x; first < samples; first += pes * lanes) {
    u64 sample = first + threadIdx.x, random = mix(sample), bin = random / 8 % (bins * pes);
    bool counts = sample < samples && random % 8 != 0;
    wavequeue::Mask mask = wave.ballot(counts);
    if (counts) sum += shmem.atomic_fetch_add(Wave(mask), shmem.heap() + bin / pes, 1, bin % pes);
    if (shmem.has_failed(wave)) return;
  }
  atomicAdd(checksum, sum);
}
