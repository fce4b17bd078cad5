// The kernels of speed.rs. Each makes `rounds` calls in each wave, to the last PE.

/// Each wave has `len` words of device memory, and a place of its own for them in the far heap.
extern "C" __global__ void put_blocks(Runtime runtime, u64 rounds, u64 len, u64* words) {
  Shmem shmem(runtime);
  Wave wave = whole_wave();
  u64 *source = words + blockIdx.x * len, *dest = shmem.heap() + blockIdx.x * len;
  for (u64 round = 0; round < rounds; ++round) shmem.put_nbi(wave, dest, source, len, shmem.n_pes() - 1);
  shmem.quiet(wave);
}

/// Each lane adds to a random one of `len` words, and then to another that depends on what it fetched.
extern "C" __global__ void fetch_adds(Runtime runtime, u64 rounds, u64 len, u64*) {
  Shmem shmem(runtime);
  u64 random = mix(blockIdx.x * blockDim.x + threadIdx.x);
  for (u64 round = 0; round < rounds; ++round) {
    random = mix(random + shmem.atomic_fetch_add(whole_wave(), shmem.heap() + random % len, 1, shmem.n_pes() - 1));
  }
}

/// One lane adds up what it gets from the far heap's first word.
extern "C" __global__ void get_words(Runtime runtime, u64 rounds, u64, u64* words) {
  Shmem shmem(runtime);
  if (threadIdx.x != 0) return;
  u64 sum = 0;
  // Each address depends on the last reply, so no read of a reply overlaps with the next call.
  for (u64 round = 0; round < rounds; ++round) sum += shmem.g(Lane(), shmem.heap() + (sum >> 63), shmem.n_pes() - 1);
  words[0] = sum;
}

/// The stream's own round trip, with no runtime and no reply.
extern "C" __global__ void round_trips(wavequeue::StreamProducer<Packed> stream, u64 rounds) {
  for (u64 round = 0; round < rounds; ++round) stream.wait_handled(Lane(), stream.push(Lane(), Packed{round, round}).position);
}
