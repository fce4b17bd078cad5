// Instantiates every call of the queues, streams, pool and heap, for each kind of group and several items.
// It is only compiled: by nvcc, by NVRTC and as HIP.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

struct Odd { char bytes[7]; };
struct Wide { u64 words[8]; };

template <class T> struct Handles {
  void* memory;
  StreamProducer<T> to_host;
  StreamProducer<T, Relaxed> relaxed;
  StreamConsumer<T> from_host;
  Pool<T> pool;
  Heap heap;
  T* out;
};

template <class T, class Group> WAVEQUEUE_DEVICE u64 call_all(const Group& group, const Handles<T>& with) {
  auto queue = Queue<T>::at(with.memory, 1024);
  auto try_queue = TryQueue<T>::at(static_cast<char*>(with.memory) + Queue<T>::bytes(1024), 1024);
  T one = *with.out, two[2] = {one, one};
  Deadline deadline = Deadline::after(1000);
  u64 sum = queue.capacity() + try_queue.capacity() + TryQueue<T>::bytes(1024) + with.from_host.capacity();
  sum += queue.push(group, one).count + queue.push(group, two).count;
  sum += queue.pop(group, one).count + queue.pop(group, two).count;
  sum += try_queue.try_push(group, one).count + try_queue.try_push(group, two).count;
  sum += try_queue.try_pop(group, one).count + try_queue.try_pop(group, two).count;
  sum += with.from_host.pop(group, one).count;
  sum += with.from_host.read(group, [&](const T& item) { *with.out = item; }).count;
  sum += with.from_host.pop(group, one, deadline).count;
  sum += with.from_host.read(group, [&](const T& item) { *with.out = item; }, deadline).count;
  sum += with.to_host.push(group, one).position + with.to_host.push(group, two).position;
  sum += with.to_host.push(group, one, deadline).position + with.to_host.try_push(group, two).position;
  sum += with.relaxed.push(group, two, deadline).position + with.relaxed.try_push(group, one).position;
  sum += with.to_host.is_handled(sum) + u32(with.to_host.wait_handled(group, sum)) + u32(with.to_host.quiet(group));
  sum += u32(with.relaxed.wait_handled(group, sum, deadline)) + u32(with.relaxed.quiet(group, deadline));
  Pool<T>::at(with.memory, Pool<T>::bytes(1, 32), 32).fill(0);
  if (auto lease = with.pool.take(group)) *lease = one;
  sum += with.pool.try_take(group).base() + with.pool.take(group, deadline).base();
  sum += u32(with.heap.free(with.heap.alloc(sum))) + with.heap.offset_of(with.heap.alloc(Wave::active(), sum));
  queue.close();
  queue.abort();
  try_queue.close();
  try_queue.abort();
  with.to_host.close();
  return sum + with.to_host.is_aborted();
}

/// The calls in which a group shares one item or one buffer, and those that need no group.
template <class T, class Group> WAVEQUEUE_DEVICE u64 call_shared(const Group& group, const Handles<T>& with, u64 sum) {
  auto queue = Queue<T>::at(with.memory, 1024);
  auto try_queue = TryQueue<T>::at(with.memory, 1024);
  T one = *with.out;
  auto fill = [&](T& slot) { copy_together(group, &slot, with.out, u32(sum)); };
  auto use = [&](const T& slot) { *with.out = slot; };
  sum += queue.push_in_place(group, fill).count + queue.pop_in_place(group, use).count + queue.len();
  sum += try_queue.try_push_in_place(group, fill).count + try_queue.try_pop_in_place(group, use).count;
  sum += try_queue.try_pop_some(group, one).count + try_queue.len() + with.pool.len();
  sum += with.to_host.try_push_in_place(group, fill).count;
  sum += with.pool.adopt(group, u32(sum)).into_base(group);
  return sum;
}

/// The handles that kernels on several GPUs share.
WAVEQUEUE_DEVICE u64 call_peers(void* memory, u32 item) {
  u64 sum = Queue<u32, Scope::system>::at(memory, 128).pop(Lane(), item).count;
  sum += TryQueue<u32, Scope::system>::at(memory, 128).try_push(Lane(), item).count;
  return sum + Pool<u32, Scope::system>::over(memory, static_cast<u32*>(memory), 1, 32).take(Lane()).base();
}

extern "C" __attribute__((global)) void every_template(Handles<u32> small, Handles<Odd> odd, Handles<Wide> wide, u64* sum) {
  Wave voters(Wave::active().ballot(*sum));
  *sum = call_all(Lane(), small) + call_all(voters, odd) + call_all(Workgroup(), wide) + voters.mask();
  *sum = call_peers(small.memory, u32(call_shared(voters, wide, *sum)));
}
