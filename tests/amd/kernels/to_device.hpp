// What the kernels on a stream from the host share. cases/host.py has the same layout.
#pragma once

#include "job.hpp"

WAVEQUEUE_DEVICE StreamConsumer<u64> consumer(const Job& job) {
  StreamConsumer<u64> stream;
  stream.head = job.device;
  stream.arrived = job.device + 16;
  stream.mirror = job.device + 32;
  stream.end = job.host;
  stream.words = job.host + 16;
  stream.receipts = reinterpret_cast<u32*>(job.host + 16 + 2 * job.capacity);
  stream.laps = detail::Laps::of<u64>(job.capacity);
  return stream;
}
