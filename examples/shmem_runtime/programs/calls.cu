// `calls::check` as a kernel: by a whole wave, by some of its lanes, and by a lane alone.

/// Returns a bit for each step that went wrong. `scratch` is a block of device memory.
template <class Group> __device__ u64 check_by(Shmem& shmem, Group group, u64 round, u64 len, u64* scratch) {
  int pe = shmem.my_pe(), next = (pe + 1) % shmem.n_pes(), previous = (pe + shmem.n_pes() - 1) % shmem.n_pes();
  u64 *heap = shmem.heap(), *signal = heap + 4 * len, *counter = signal + 1, wrong = 0, step = 1;
  auto expect = [&](bool is_right) { wrong |= is_right ? 0 : step, step *= 2; };
  auto word = [&](int owner, u64 index) { return mix((round << 32) + owner * len + index); };
  auto holds = [&](const u64* block, int owner) {
    bool is_right = true;
    for (u64 index = 0; index < len; ++index) is_right &= block[index] == word(owner, index);
    group.sync();
    return is_right;
  };

  for (u64 index = group.rank(); index < len; index += group.size()) scratch[index] = word(pe, index);
  shmem.put_signal(group, heap, scratch, len, signal, 5, Signal::add, next);
  // The source is free at once.
  for (u64 index = group.rank(); index < len; index += group.size()) scratch[index] = 0;
  u64 seen = shmem.signal_wait_until(group, signal, Cmp::gt, 5 * (round - 1));
  expect(holds(heap, previous) && seen == 5 * round);
  shmem.quiet(group);
  shmem.get(group, scratch, heap, len, next);
  expect(holds(scratch, pe));

  shmem.put_nbi(group, heap + len, heap, len, next);
  shmem.put_nbi(group, heap + 3 * len, scratch, len, next);
  shmem.quiet(group);
  shmem.get_nbi(group, heap + 2 * len, heap + len, len, next);
  shmem.quiet(group);
  expect(holds(heap + 2 * len, previous));

  u64 *own = heap + 3 * len + group.rank(), staged = shmem.g(group, own, next);
  shmem.p(group, own, 7, next);
  shmem.fence(group);
  shmem.p(group, own, ~staged, next);
  shmem.quiet(group);
  expect(shmem.g(group, own, next) == ~word(pe, group.rank()));

  u64 fetched = shmem.atomic_fetch_add(group, counter, 1, next);
  shmem.barrier_all(group);
  expect(fetched < group.size() && shmem.g(group, counter, pe) == group.size());
  shmem.p(group, counter, 0, pe);
  shmem.barrier_all(group);
  return wrong;
}

extern "C" __global__ void check(Runtime runtime, u64 len, u64* scratch) {
  Shmem shmem(runtime);
  Wave wave = whole_wave();
  u64 wrong = check_by(shmem, wave, 1, len, scratch);
  wavequeue::Mask some = wave.ballot(threadIdx.x % 3 == 1);
  if (threadIdx.x % 3 == 1) wrong |= check_by(shmem, Wave(some), 2, len, scratch) << 8;
  wave.sync();
  if (threadIdx.x == 20) wrong |= check_by(shmem, Lane(), 3, len, scratch) << 16;
  atomicOr(&scratch[len], wrong);
}
