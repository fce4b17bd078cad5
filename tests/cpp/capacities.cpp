// Every `at` stays inside its `bytes`, whatever the capacity. AddressSanitizer checks each access.
#include <array>
#include <vector>
#include <wavequeue/wavequeue.hpp>

#include "check.hpp"
#include "memory.hpp"

using namespace wavequeue;

constexpr u32 capacities[] = {3, 100, 128, 129, 1000};

template <class T> Outcome push(const Queue<T>& queue, T item) { return queue.push(Lane(), item); }
template <class T> Outcome push(const TryQueue<T>& queue, T item) { return queue.try_push(Lane(), item); }
template <class T> Outcome pop(const Queue<T>& queue, T& item) { return queue.pop(Lane(), item); }
template <class T> Outcome pop(const TryQueue<T>& queue, T& item) { return queue.try_pop(Lane(), item); }

template <template <class> class Q> void a_queue_uses_every_slot() {
  for (u32 capacity : capacities) {
    DeviceBlock block(Q<u32>::bytes(capacity));
    auto queue = Q<u32>::at(block.base(), capacity);
    CHECK(capacity <= queue.capacity() && queue.capacity() < 2 * capacity);
    for (u32 lap = 0; lap < 2; ++lap) {
      for (u32 slot = 0; slot < queue.capacity(); ++slot) CHECK(push(queue, ~slot));
      for (u32 slot = 0, item; slot < queue.capacity(); ++slot) CHECK(pop(queue, item) && item == ~slot);
    }
  }
}

void a_queue_that_is_too_small_or_too_large_has_a_size() {
  for (u32 capacity : {0, 1}) {
    DeviceBlock block(Queue<u32>::bytes(capacity));
    CHECK(Queue<u32>::at(block.base(), capacity).push(Lane(), 7u).status == Status::too_wide);
  }
  CHECK(Queue<u32>::bytes(~0ull) == Queue<u32>::bytes(1ull << 31));
}

void a_pool_uses_every_buffer() {
  using Cell = std::array<char, 7>;
  for (u32 capacity : capacities) {
    DeviceBlock block(Pool<Cell>::bytes(capacity, 3));
    auto pool = Pool<Cell>::at(block.base(), capacity, 3);
    for (u32 buffer = 0; buffer < capacity; ++buffer) pool.fill(3 * buffer);
    for (u32 turn = 0; turn < 3 * capacity; ++turn) {
      auto lease = pool.take(Lane());
      CHECK(lease.base() == 3 * (turn % capacity));
      std::memset(lease.get(), 0xff, 3 * sizeof(Cell));
    }
  }
}

void a_heap_uses_every_page() {
  for (u32 pages : capacities) {
    DeviceBlock map(8 * Heap::map_words(pages)), data(pages * Heap::page);
    Heap heap{static_cast<u64*>(map.base()), static_cast<char*>(data.base()), pages};
    std::vector<void*> blocks;
    while (void* block = heap.alloc(Heap::page)) blocks.push_back(std::memset(block, 0xff, Heap::page));
    CHECK(blocks.size() == pages);
    for (void* block : blocks) CHECK(heap.free(block) == Freed::ok);
  }
}

int main() {
  run_tests({
      TEST(a_queue_uses_every_slot<Queue>),
      TEST(a_queue_uses_every_slot<TryQueue>),
      TEST(a_queue_that_is_too_small_or_too_large_has_a_size),
      TEST(a_pool_uses_every_buffer),
      TEST(a_heap_uses_every_page),
  });
}
