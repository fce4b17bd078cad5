// What the kernel and the host agree on.
#pragma once

#include "gpu.hpp"

#include <wavequeue/wavequeue.hpp>

using wavequeue::u32;
using wavequeue::u64;

/// Each workgroup has a chunk, with a word for each of its threads.
constexpr u32 proxies = 4, workgroups = 32, chunk_words = 256;

/// Asks the proxy to copy a workgroup's chunk to the host.
struct Put {
  u32 workgroup;
};

/// The sum of the words that arrived. Whichever workgroup pops it adds it to the owner's total.
struct Reply {
  u64 workgroup, sum;
};

/// The kernel's ends of one proxy's streams.
struct Link {
  wavequeue::StreamProducer<Put> puts;
  wavequeue::StreamConsumer<Reply> replies;
};

struct Job {
  Link links[proxies];
  // In device memory, for each workgroup: its chunk, the replays that it has run, and the sum of its replies.
  u32 *chunks, *replays;
  u64* totals;
};

void launch(const Job& job, GPU(Stream_t) stream);
