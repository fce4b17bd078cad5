// `Experts::layer` for each layer, as a kernel. The tokens lie in device memory.

constexpr u32 fanout = 2;

struct Route {
  u32 expert, slot;
};

extern "C" __global__ void layers(Runtime runtime, const Route* routes, u64* tokens, u64 count, u64 len, u64 layers) {
  Shmem shmem(runtime);
  Wave wave = whole_wave();
  u64 pe = shmem.my_pe(), each = count * fanout;
  auto slot = [&](u64 index) { return shmem.heap() + index * (len + 1); };
  auto each_word = [&](auto work) {
    for (u64 word = wave.rank(); word < len; word += wave.size()) work(word);
  };

  for (u64 layer = 1; layer <= layers && !shmem.has_failed(wave); ++layer) {
    for (u64 token = blockIdx.x; token < count; token += gridDim.x) {
      for (u32 k = 0; k < fanout; ++k) {
        Route route = routes[pe * each + token * fanout + k];
        u64* to = slot(route.slot);
        shmem.put_signal(wave, to, tokens + token * len, len, to + len, layer, Signal::set, route.expert);
      }
    }
    for (u64 index = blockIdx.x; index < shmem.n_pes() * each; index += gridDim.x) {
      if (routes[index].expert != pe) continue;
      u64 *guest = slot(routes[index].slot), *home = slot(index % each);
      shmem.signal_wait_until(wave, guest + len, Cmp::eq, layer);
      each_word([&](u64 word) { guest[word] = mix(guest[word] ^ pe); });
      shmem.put_signal_nbi(wave, home, guest, len, home + len, layer, Signal::set, index / each);
    }
    for (u64 token = blockIdx.x; token < count; token += gridDim.x) {
      u64* sum = tokens + token * len;
      for (u32 k = 0; k < fanout; ++k) {
        u64* answer = slot(token * fanout + k);
        shmem.signal_wait_until(wave, answer + len, Cmp::eq, layer);
        each_word([&](u64 word) { sum[word] = (k ? sum[word] : 0) + (k + 1) * answer[word]; });
      }
    }
  }
}
