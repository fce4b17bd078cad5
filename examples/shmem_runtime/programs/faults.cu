// `Fault::stray` as a kernel. `fault` counts the kinds in their order there.
extern "C" __global__ void stray(Runtime runtime, u64 fault, u64 words, u64* scratch) {
  Shmem shmem(runtime);
  Wave wave = whole_wave();
  u64* heap = shmem.heap();
  if (blockIdx.x == 0 && shmem.my_pe() == shmem.n_pes() - 1) {
    if (fault == 0) shmem.atomic_fetch_add(wave, threadIdx.x == 9 ? heap + words : heap, 1, 0);
    if (fault == 1) shmem.put(wave, heap + words - 1, scratch, 2, 0);
    if (fault == 2) shmem.p(wave, heap, 1, shmem.n_pes());
    if (fault == 3) shmem.get_nbi(wave, heap - 1, heap, 1, 0);
  }
  shmem.signal_wait_until(wave, heap, Cmp::eq, ~u64(0));
}
