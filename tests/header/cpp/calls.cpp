// The header's calls, with C linkage. Each is made by the calling thread's wave.
// The `*_new` functions tell the model which addresses are atomics and which are plain cells.
#include <wavequeue/platform_host.hpp>
#include <wavequeue/wavequeue.hpp>

#include "memory.hpp"

using namespace wavequeue;

extern "C" bool model_has_peers();

namespace {

/// Calls `call` on the handle, which in a model between GPUs has system scope.
template <template <class, Scope> class Handle, class T, class Call> auto scoped(Handle<T, Scope::device>* handle, Call call) {
  if (!model_has_peers()) return call(*handle);
  Handle<T, Scope::system> wider;
  platform::copy_bytes<sizeof wider>(&wider, handle);
  return call(wider);
}
#define SCOPED(handle, ...) scoped(handle, [&](const auto& it) { return it.__VA_ARGS__; })

/// The last member writes the slot, so it needs barriers between it and the leader. Every member reads it.
auto fill_with(u32 item) {
  return [=](u32& slot) {
    if (Wave::active().rank() == Wave::active().size() - 1) platform::put(&slot, item);
  };
}
auto copy_to(u32* item) {
  return [=](const u32& slot) { *item = platform::get(&slot); };
}

template <class Q> Q* new_queue(u32 capacity) {
  Q* queue = keep(Q::at(model_memory(Q::bytes(capacity)), capacity));
  auto& ring = queue->ring;
  declare(ring.tail), declare(ring.head), declare(ring.end), pin(declare(ring.request)), declare(ring.stamps, capacity);
  declare_cells(ring.slots, capacity);
  return queue;
}

// Items of 8 bytes, so that each has two words.
using RelaxedProducer = StreamProducer<u64, Relaxed>;

template <class T, class Kind> StreamProducer<T, Kind>* new_producer(u32 capacity, void* const (&host)[5]) {
  using Slots = detail::StreamSlots<T, Kind>;
  auto [cursor, aborted, end, stamps, slots] = host;
  return keep(StreamProducer<T, Kind>{new_tickets(), new_word(), new_word(), static_cast<u64*>(cursor),
                                      static_cast<u64*>(aborted), static_cast<u64*>(end),
                                      static_cast<typename Slots::Stamp*>(stamps), static_cast<detail::Slot<T>*>(slots),
                                      detail::Laps::of<T>(capacity, Slots::item_tag)});
}

template <class T> StreamConsumer<T>* new_consumer(u32 capacity, void* const (&host)[3]) {
  auto [end, words, receipts] = host;
  return keep(StreamConsumer<T>{new_tickets(), new_word(), new_word(), static_cast<u64*>(end), static_cast<u64*>(words),
                                static_cast<u32*>(receipts), detail::Laps::of<T>(capacity)});
}

/// How long a call waits. A brief one goes round once before its deadline.
enum class Patience : u32 { none, brief, forever };

/// Calls `call` with a deadline, or with nothing.
template <class Call> auto waiting(Patience patience, Call call) {
  return patience == Patience::forever ? call() : call(Deadline::after(patience == Patience::brief ? 2 : 0));
}

template <class Held> Status exchange(const Held& lease, u64* value) {
  if (lease) {
    u64 found = platform::get(lease.get());
    platform::put(lease.get(), *value);
    *value = found;
  }
  return lease.status();
}

/// A supply that never grows. A call that waits learns of it only once it is in line.
template <class Until> struct FixedSupply {
  u64 size;

  void look_ahead() {}
  bool covers(u64 count) const { return detail::may_pass<Until> && count <= size; }
  u64 wait_for(u64 count, u64) const { return count <= size ? 0 : detail::refuse(Status::timed_out); }
  void restart() {}
};

template <class Until> bool draws(u64* claims, u64 size) {
  FixedSupply<Until> supply{size};
  detail::Draw<Scope::device, Until> draw(claims, 1);
  return !(detail::elect_until(Lane(), [&](u64 round) { return draw.attempt(supply, round); }) & detail::refused_bit);
}

}  // namespace

extern "C" {

u64 workgroup_broadcast(u64 value) { return Workgroup{}.broadcast(value); }

u64* tickets_new() {
  detail::Tickets<Scope::device> tickets{new_tickets()};
  tickets.start_counting();
  return tickets.claims;
}
/// Whether one look at the claims lets the caller draw from a supply of that `size`.
bool tickets_draw(u64* claims, u64 size, Patience patience) {
  return patience == Patience::forever ? draws<detail::Never>(claims, size) : draws<detail::Now>(claims, size);
}

Queue<u32>* queue_new(u32 capacity) { return new_queue<Queue<u32>>(capacity); }
Outcome queue_push(Queue<u32>* queue, u32 item) { return SCOPED(queue, push(Wave::active(), item)); }
Outcome queue_pop(Queue<u32>* queue, u32* item) { return SCOPED(queue, pop(Wave::active(), *item)); }
Outcome queue_push_two(Queue<u32>* queue, const u32 (*items)[2]) { return SCOPED(queue, push(Wave::active(), *items)); }
Outcome queue_pop_two(Queue<u32>* queue, u32 (*items)[2]) { return SCOPED(queue, pop(Wave::active(), *items)); }
Outcome queue_push_in_place(Queue<u32>* queue, u32 item) { return SCOPED(queue, push_in_place(Wave::active(), fill_with(item))); }
Outcome queue_pop_in_place(Queue<u32>* queue, u32* item) { return SCOPED(queue, pop_in_place(Wave::active(), copy_to(item))); }
Status queue_seed(Queue<u32>* queue, const u32 (*items)[2]) {
  return scoped(queue, [&](const auto& it) { return detail::Seed::push(it, Lane(), *items, 2); });
}
u32 queue_len(Queue<u32>* queue) { return SCOPED(queue, len()); }
void queue_close(Queue<u32>* queue) { SCOPED(queue, close()); }
void queue_abort(Queue<u32>* queue) { SCOPED(queue, abort()); }
void queue_request_close(Queue<u32>* queue) {
  platform::host_store<Order::relaxed>(queue->ring.request, detail::close_request);
}

TryQueue<u32>* try_queue_new(u32 capacity) {
  auto* queue = new_queue<TryQueue<u32>>(capacity);
  declare(queue->room), declare(queue->stock);
  return queue;
}
Outcome try_queue_push(TryQueue<u32>* queue, u32 item) { return SCOPED(queue, try_push(Wave::active(), item)); }
Outcome try_queue_pop(TryQueue<u32>* queue, u32* item) { return SCOPED(queue, try_pop(Wave::active(), *item)); }
Outcome try_queue_pop_some(TryQueue<u32>* queue, u32* item) { return SCOPED(queue, try_pop_some(Wave::active(), *item)); }
Outcome try_queue_push_in_place(TryQueue<u32>* queue, u32 item) { return SCOPED(queue, try_push_in_place(Wave::active(), fill_with(item))); }
Outcome try_queue_pop_in_place(TryQueue<u32>* queue, u32* item) { return SCOPED(queue, try_pop_in_place(Wave::active(), copy_to(item))); }
void try_queue_close(TryQueue<u32>* queue) { SCOPED(queue, close()); }

StreamProducer<u32>* producer_new(u32 capacity, void* const (*host)[5]) { return new_producer<u32, Ordered>(capacity, *host); }
Outcome producer_push(StreamProducer<u32>* stream, u32 item) {
  return Wave::active().size() == 1 ? stream->push(Lane(), item) : stream->push(Wave::active(), item);
}
Outcome producer_push_within(StreamProducer<u32>* stream, u32 item, Patience patience) {
  if (patience == Patience::none) return stream->try_push(Lane(), item);
  return waiting(patience, [&](auto... until) { return stream->push(Wave::active(), item, until...); });
}
Outcome producer_push_in_place(StreamProducer<u32>* stream, u32 item) { return stream->push_in_place(Wave::active(), fill_with(item)); }
void producer_start_counting(StreamProducer<u32>* stream) { detail::Tickets<Scope::device>{stream->tail}.start_counting(); }
Status producer_wait_handled(StreamProducer<u32>* stream, u64 position, Patience patience) {
  return waiting(patience, [&](auto... until) { return stream->wait_handled(Wave::active(), position, until...); });
}
Status producer_quiet(StreamProducer<u32>* stream) { return stream->quiet(Wave::active()); }
Status producer_quiet_now(StreamProducer<u32>* stream) { return stream->quiet(Wave::active(), Deadline::after(0)); }
bool producer_is_handled(StreamProducer<u32>* stream, u64 position) { return stream->is_handled(position); }
void producer_close(StreamProducer<u32>* stream) { stream->close(); }

RelaxedProducer* relaxed_new(u32 capacity, void* const (*host)[5]) { return new_producer<u64, Relaxed>(capacity, *host); }
Outcome relaxed_push(RelaxedProducer* stream, u64 item) { return stream->push(Wave::active(), item); }
Status relaxed_quiet(RelaxedProducer* stream) { return stream->quiet(Wave::active()); }

// Items of 8 bytes, so that each has two words.
StreamConsumer<u64>* consumer_new(u32 capacity, void* const (*host)[3]) { return new_consumer<u64>(capacity, *host); }
Outcome consumer_pop(StreamConsumer<u64>* stream, u64* item, Patience patience) {
  return waiting(patience, [&](auto... until) { return stream->pop(Wave::active(), *item, until...); });
}
void consumer_start_counting(StreamConsumer<u64>* stream) { detail::Tickets<Scope::device>{stream->head}.start_counting(); }
/// Adds the item to a plain cell.
Outcome consumer_read(StreamConsumer<u64>* stream, u64* sum) {
  return stream->read(Wave::active(), [&](u64 item) { platform::put(sum, platform::get(sum) + item); });
}

/// Passes one item back to the host, on streams of two slots whose items are a single word.
Outcome echo_one_word(void* const (*to_device)[3], void* const (*relaxed_to_host)[5]) {
  u32 item = 0;
  Outcome popped = new_consumer<u32>(2, *to_device)->pop(Lane(), item);
  return popped ? new_producer<u32, Relaxed>(2, *relaxed_to_host)->push(Lane(), item) : popped;
}

Pool<u64>* pool_new(u32 capacity, u32 width, u32 filled) {
  platform::waves_stay_together = false;
  auto* pool = keep(Pool<u64>::at(model_memory(Pool<u64>::bytes(capacity, width)), capacity, width));
  declare_tickets(pool->state->take), declare(pool->state->give), declare(&pool->state->aborted);
  declare(pool->holders, capacity), declare_cells(pool->cells, capacity * width);
  for (u32 slot = 0; slot < pool->laps.capacity(); ++slot) declare(&pool->ring[slot].word);
  for (u32 buffer = 0; buffer < filled; ++buffer) SCOPED(pool, fill(buffer * width));
  return pool;
}
/// Takes a cell, exchanges its value with `value`, and gives it back.
Status pool_exchange(Pool<u64>* pool, Patience patience, u64* value) {
  return scoped(pool, [&](const auto& it) {
    Wave wave = Wave::active();
    auto take = [&](auto... until) { return it.take(wave, until...); };
    return exchange(patience == Patience::none ? it.try_take(wave) : waiting(patience, take), value);
  });
}
/// Takes a cell, writes `value` to it, and has the last member alone give its base up to travel.
u32 pool_send(Pool<u64>* pool, u64 value) {
  return scoped(pool, [&](const auto& it) {
    auto lease = it.take(Wave::active());
    platform::put(lease.get(), value);
    return Wave::active().rank() == Wave::active().size() - 1 ? lease.into_base(Lane()) : 0;
  });
}
/// Like `pool_exchange`, on a base that has travelled.
Status pool_adopt(Pool<u64>* pool, u32 base, u64* value) {
  return scoped(pool, [&](const auto& it) { return exchange(it.adopt(Wave::active(), base), value); });
}
/// Adopts a base, and gives it back untouched.
Status pool_return(Pool<u64>* pool, u32 base) { return SCOPED(pool, adopt(Wave::active(), base).status()); }
void pool_start_counting(Pool<u64>* pool) {
  if (model_has_peers()) return detail::Tickets<Scope::system>{pool->state->take}.start_counting();
  detail::Tickets<Scope::device>{pool->state->take}.start_counting();
}
/// Until the next pool is made, the lanes of a wave release their leases together.
void pool_keep_waves_together() { platform::waves_stay_together = true; }
void pool_fill(Pool<u64>* pool, u32 base) { SCOPED(pool, fill(base)); }
void pool_abort(Pool<u64>* pool) { platform::store<Order::relaxed, Scope::system>(&pool->state->aborted, 1); }
/// Takes a buffer for good.
Status pool_keep(Pool<u64>* pool, u32* base) {
  return scoped(pool, [&](const auto& it) {
    auto lease = it.take(Wave::active());
    *base = lease.into_base(Wave::active());
    return lease.status();
  });
}

Heap* heap_new(u32 pages) {
  Heap* heap = keep(Heap{declare(static_cast<u64*>(model_memory(8 * Heap::map_words(pages))), Heap::map_words(pages)),
                         static_cast<char*>(model_memory(pages * Heap::page)), pages});
  for (u32 page = 0; page < pages; ++page) model_declare_cell(heap->at(page * Heap::page));
  return heap;
}
/// Writes to every page of the block, and returns the first, or -1.
i64 heap_alloc(Heap* heap, u32 pages) {
  char* block = static_cast<char*>(heap->alloc(Wave::active(), pages * Heap::page));
  if (!block) return -1;
  for (u32 page = 0; page < pages; ++page) platform::put(block + page * Heap::page, 1);
  return heap->offset_of(block) / Heap::page;
}
bool heap_free(Heap* heap, u32 page) { return heap->free(heap->at(page * Heap::page)) == Freed::ok; }
/// Reads the block's first page, as its owner's last act, and frees it.
void heap_finish(Heap* heap, u32 page) {
  platform::get(static_cast<char*>(heap->at(page * Heap::page)));
  heap_free(heap, page);
}
}
