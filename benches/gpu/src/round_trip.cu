// One lane of each wave waits for a number from the host, and answers it with the next.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

extern "C" __global__ void ours(StreamConsumer<u64> requests, StreamProducer<u64> replies) {
  if (threadIdx.x % 32) return;
  for (u64 number; requests.pop(Lane(), number);) replies.push(Lane(), number + 1);
}

extern "C" __global__ void flag(const u64* request, u64* reply, u64 trips) {
  for (u64 number = 1; number <= trips; ++number) {
    // Acquire: pairs with the host's store of the request.
    while (platform::load<Order::acquire, Scope::system>(request) != number) {}
    // Release: pairs with the host's load of the reply.
    platform::store<Order::release, Scope::system>(reply, number + 1);
  }
}
