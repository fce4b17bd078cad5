// Closes a queue for the host, which cannot read-modify-write device memory. A close touches no item.
#include <wavequeue/wavequeue.hpp>

extern "C" __global__ void close_queue(wavequeue::detail::Ring<char, true> ring) { ring.close(); }
extern "C" __global__ void close_try_queue(wavequeue::detail::Ring<char, false> ring) { ring.close(); }
