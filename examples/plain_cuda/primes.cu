// A plain CUDA C++ program: a kernel streams primes to the host while it runs.
//
//     nvcc -std=c++17 -arch=native -I include examples/plain_cuda/primes.cu -o primes && ./primes
#include <wavequeue/wavequeue.hpp>

#include <cstdio>
#include <vector>

constexpr unsigned limit = 10'000'000;

__global__ void find_primes(wavequeue::StreamProducer<unsigned> primes) {
  unsigned n = blockIdx.x * blockDim.x + threadIdx.x;
  bool is_prime = n >= 2 && n < limit;
  for (unsigned divisor = 2; is_prime && divisor * divisor <= n; ++divisor) is_prime = n % divisor;
  if (is_prime) primes.push(wavequeue::Wave::active(), n);
}

int main() try {
  wavequeue::HostConsumer<unsigned> primes(4096);
  find_primes<<<(limit + 255) / 256, 256>>>(primes.producer());
  if (cudaError_t error = cudaGetLastError()) throw std::runtime_error(cudaGetErrorString(error));

  std::vector<int> arrivals(limit);
  primes.drain(cudaStreamDefault, [&](unsigned prime) { ++arrivals.at(prime); });

  std::vector<bool> is_composite(limit);
  unsigned count = 0;
  for (unsigned n = 2; n < limit; ++n) {
    if (arrivals[n] != !is_composite[n]) throw std::runtime_error("the sieve disagrees at " + std::to_string(n));
    if (is_composite[n]) continue;
    ++count;
    for (unsigned multiple = 2 * n; multiple < limit; multiple += n) is_composite[multiple] = true;
  }
  std::printf("%u primes below %u, each once, as a sieve confirms\n", count, limit);
} catch (const std::exception& error) {
  std::fprintf(stderr, "primes: %s\n", error.what());
  return 1;
}
