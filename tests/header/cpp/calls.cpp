// The header's calls, for items of u32, with C linkage. Each is made by the calling thread's wave.
// The `*_new` functions tell the model which addresses are atomics and which are plain cells.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

extern "C" {
void model_declare_word(const void* word, u32 bytes);
void model_declare_cell(const void* cell);
/// Zeroes that last until the next execution starts.
void* model_memory(u64 bytes);
}

namespace {

template <class T> T* declare(T* words, u32 count = 1) {
  for (u32 i = 0; i < count; ++i) model_declare_word(&words[i], sizeof(T));
  return words;
}

template <class T> T* keep(T handle) { return &(*static_cast<T*>(model_memory(sizeof(T))) = handle); }

u64* new_word() { return declare(static_cast<u64*>(model_memory(8))); }

template <class Q> Q* new_queue(u32 capacity) {
  Q* queue = keep(Q::at(model_memory(Q::bytes(capacity)), capacity));
  auto& ring = queue->ring;
  declare(ring.tail), declare(ring.head), declare(ring.end), declare(ring.request), declare(ring.stamps, capacity);
  for (u32 i = 0; i < capacity; ++i) model_declare_cell(&ring.slots[i]);
  return queue;
}

}  // namespace

extern "C" {

u64 workgroup_broadcast(u64 value) { return Workgroup{}.broadcast(value); }

Queue<u32>* queue_new(u32 capacity) { return new_queue<Queue<u32>>(capacity); }
Outcome queue_push(Queue<u32>* queue, u32 item) { return queue->push(Wave::active(), item); }
Outcome queue_pop(Queue<u32>* queue, u32* item) { return queue->pop(Wave::active(), *item); }
Outcome queue_push_two(Queue<u32>* queue, const u32 (*items)[2]) { return queue->push(Wave::active(), *items); }
Outcome queue_pop_two(Queue<u32>* queue, u32 (*items)[2]) { return queue->pop(Wave::active(), *items); }
void queue_close(Queue<u32>* queue) { queue->close(); }
void queue_abort(Queue<u32>* queue) { queue->abort(); }
void queue_request_close(Queue<u32>* queue) {
  platform::store<Order::relaxed, Scope::system>(queue->ring.request, detail::close_request);
}

TryQueue<u32>* try_queue_new(u32 capacity) {
  auto* queue = new_queue<TryQueue<u32>>(capacity);
  declare(queue->room), declare(queue->stock);
  return queue;
}
Outcome try_queue_push(TryQueue<u32>* queue, u32 item) { return queue->try_push(Wave::active(), item); }
Outcome try_queue_pop(TryQueue<u32>* queue, u32* item) { return queue->try_pop(Wave::active(), *item); }
void try_queue_close(TryQueue<u32>* queue) { queue->close(); }

StreamProducer<u32>* producer_new(u32 capacity, void* const (*host)[5]) {
  auto [cursor, aborted, end, stamps, slots] = *host;
  return keep(StreamProducer<u32>{new_word(), new_word(), new_word(), static_cast<u64*>(cursor),
                                  static_cast<u64*>(aborted), static_cast<u64*>(end), static_cast<u32*>(stamps),
                                  static_cast<detail::Slot<u32>*>(slots), detail::Laps::of(capacity)});
}
Outcome producer_push(StreamProducer<u32>* stream, u32 item) { return stream->push(Wave::active(), item); }
Status producer_quiet(StreamProducer<u32>* stream) { return stream->quiet(Wave::active()); }
bool producer_is_handled(StreamProducer<u32>* stream, u64 position) { return stream->is_handled(position); }
void producer_close(StreamProducer<u32>* stream) { stream->close(); }

// Items of 8 bytes, so that each has two words.
StreamConsumer<u64>* consumer_new(u32 capacity, void* const (*host)[3]) {
  auto [end, words, receipts] = *host;
  return keep(StreamConsumer<u64>{new_word(), static_cast<u64*>(end), static_cast<u64*>(words),
                                  static_cast<u32*>(receipts), detail::Laps::of(capacity)});
}
Outcome consumer_pop(StreamConsumer<u64>* stream, u64* item) { return stream->pop(Wave::active(), *item); }
/// Adds the item to a plain cell.
Outcome consumer_read(StreamConsumer<u64>* stream, u64* sum) {
  return stream->read(Wave::active(), [&](u64 item) { platform::put(sum, platform::get(sum) + item); });
}
}
