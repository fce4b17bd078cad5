// What the programs' kernels share. The host puts shmem.hpp and this before each. A workgroup is one wave.

__device__ Wave whole_wave() { return Wave(0xffffffff); }

/// As in common.rs.
__device__ u64 mix(u64 seed) {
  u64 z = seed + 0x9e3779b97f4a7c15;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}
