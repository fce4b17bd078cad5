// What the kernels on a stream to the host share. cases/host.py has the same layout.
#pragma once

#include "job.hpp"

/// The slots come last, after `stamp_words` words of stamps for each.
template <class Stream> WAVEQUEUE_DEVICE Stream stream_of(const Job& job, detail::Laps laps, u32 stamp_words) {
  Stream stream;
  stream.tail = job.device;
  stream.credit = job.device + 16;
  stream.last = job.device + 17;
  stream.cursor = job.host;
  stream.aborted = job.host + 1;
  stream.end = job.host + 16;
  stream.stamps = reinterpret_cast<decltype(stream.stamps)>(job.host + 32);
  stream.slots = reinterpret_cast<decltype(stream.slots)>(job.host + 32 + job.capacity * stamp_words);
  stream.laps = laps;
  return stream;
}

WAVEQUEUE_DEVICE StreamProducer<u64> producer(const Job& job) {
  return stream_of<StreamProducer<u64>>(job, detail::Laps::of<u64>(job.capacity), 1);
}

/// Pushes the call's item and calls `wait(position)`. Records its status, and how many items the host
/// had handled by then.
template <class Group, class Wait>
WAVEQUEUE_DEVICE void push_and(const Group& group, const Job& job, const Call& call, Wait wait) {
  call.record.outcome = producer(job).push(group, call.item());
  call.record.values[0] = u64(wait(call.record.outcome.position));
  call.record.values[1] = platform::load<Order::relaxed, Scope::system>(job.host);
}
