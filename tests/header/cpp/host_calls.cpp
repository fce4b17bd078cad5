// The calls of the host's ends, with C linkage.
#include <wavequeue/host.hpp>

#include "memory.hpp"

using namespace wavequeue;

namespace {

using ConsumerEnd = host::Consumer<u32>;
// Items of 8 bytes, so that each has two words.
using RelaxedEnd = host::Consumer<u64, Relaxed>;
using ProducerEnd = host::Producer<u64>;

template <class End> host::Blocks new_blocks(u32 capacity) {
  void* pinned = model_memory(End::pinned_bytes(capacity));
  return {pinned, pinned, End::pinned_bytes(capacity), model_memory(End::device_bytes(capacity)), End::device_bytes(capacity)};
}

template <class Word> Word* at(const host::Blocks& blocks, u64 offset) {
  return reinterpret_cast<Word*>(static_cast<char*>(blocks.pinned) + offset);
}

template <class Word> void declare_pinned(const host::Blocks& blocks, u64 offset, u32 count = 1) {
  pin(declare(at<Word>(blocks, offset), count), count);
}

template <class End> End* new_end(const host::Blocks& blocks, u32 capacity) {
  End* end = keep(End(blocks, capacity));
  end->set_spin(std::chrono::nanoseconds::max());
  return end;
}

template <class T, class Kind> host::Consumer<T, Kind>* new_consumer(u32 capacity) {
  using End = host::Consumer<T, Kind>;
  detail::ToHost<T, Kind> layout(capacity);
  host::Blocks blocks = new_blocks<End>(capacity);
  for (u64 offset : {layout.cursor, layout.aborted, layout.end}) declare_pinned<u64>(blocks, offset);
  declare_pinned<typename decltype(layout)::Stamp>(blocks, layout.stamps, layout.stamp_count);
  declare_cells(at<T>(blocks, layout.slots), capacity);
  End* end = new_end<End>(blocks, capacity);
  auto handle = end->producer();
  declare_tickets(handle.tail), declare(handle.credit), declare(handle.last);
  return end;
}

/// A handler that writes its item to a plain cell.
auto copy_to(u64* cell) {
  return [=](const auto& item, auto...) { platform::put(cell, platform::get(&item)); };
}

void zero_on_device(std::initializer_list<u64*> words) {
  for (u64* word : words) platform::store<Order::relaxed, Scope::device>(word, 0);
}

}  // namespace

extern "C" {

u64* flag_new() { return pin(new_word()); }
void flag_raise(u64* flag) { platform::host_store<Order::release>(flag, 1); }

ConsumerEnd* host_consumer_new(u32 capacity) { return new_consumer<u32, Ordered>(capacity); }
StreamProducer<u32>* host_consumer_handle(ConsumerEnd* end) { return keep(end->producer()); }
Outcome host_consumer_read(ConsumerEnd* end, u64* cell) { return end->read(1, copy_to(cell)); }
Outcome host_consumer_read_pending(ConsumerEnd* end, u64* cell) { return end->read_pending(1, copy_to(cell)); }
u32 host_consumer_read_block(ConsumerEnd* end, u32* items) {
  return end->try_read(detail::stamps_per_block, [&](const u32& item) { *items++ = platform::get(&item); }).count;
}
void host_consumer_complete(ConsumerEnd* end, u64 position) { end->complete(position); }
void host_consumer_abort(ConsumerEnd* end) { end->abort(); }
/// Returns the sum of the items.
u64 host_consumer_drain_until(ConsumerEnd* end, u64* flag) {
  u64 sum = 0;
  end->drain_until([=] { return platform::host_load<Order::acquire>(flag); }, [&](const u32& item) { sum += platform::get(&item); });
  return sum;
}
void host_consumer_reset(ConsumerEnd* end) {
  end->reset();
  auto handle = end->producer();
  zero_on_device({handle.tail, handle.credit, handle.last});
}

RelaxedEnd* relaxed_host_new(u32 capacity) { return new_consumer<u64, Relaxed>(capacity); }
StreamProducer<u64, Relaxed>* relaxed_host_handle(RelaxedEnd* end) { return keep(end->producer()); }
Outcome relaxed_host_read(RelaxedEnd* end, u64* cell) { return end->read(1, copy_to(cell)); }

ProducerEnd* host_producer_new(u32 capacity) {
  detail::ToDevice<u64> layout(capacity);
  host::Blocks blocks = new_blocks<ProducerEnd>(capacity);
  declare_pinned<u64>(blocks, layout.end);
  declare_pinned<u32>(blocks, layout.receipts, capacity);
  declare_pinned<u64>(blocks, layout.words, layout.word_count);
  ProducerEnd* end = new_end<ProducerEnd>(blocks, capacity);
  auto handle = end->consumer();
  declare_tickets(handle.head), declare(handle.arrived), declare(handle.mirror);
  return end;
}
StreamConsumer<u64>* host_producer_handle(ProducerEnd* end) { return keep(end->consumer()); }
Outcome host_producer_push(ProducerEnd* end, u64 item) { return end->push(item); }
Status host_producer_quiet(ProducerEnd* end) { return end->quiet(); }
void host_producer_close(ProducerEnd* end) { end->close(); }
void host_producer_abort(ProducerEnd* end) { end->abort(); }
void host_producer_reset(ProducerEnd* end) {
  end->reset();
  auto handle = end->consumer();
  zero_on_device({handle.head, handle.arrived, handle.mirror});
}
}
