// What a C++ compiler with no GPU can do with the headers. It is only compiled, and with
// -DKERNEL_CALL it must not compile.
#include <wavequeue/host.hpp>
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

template class wavequeue::host::Consumer<u32>;
template class wavequeue::host::Consumer<u64, Relaxed>;
template class wavequeue::host::Producer<u32>;

u64 make_handles(void* memory) {
#ifdef KERNEL_CALL
  Queue<u32>::at(memory, 128).close();
#endif
  return Queue<u32>::at(memory, 128).capacity() + TryQueue<u32>::bytes(128) + Pool<u32>::at(memory, 3, 32).width;
}
