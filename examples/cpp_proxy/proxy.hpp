// One proxy. It starts a copy for each command, reads on, and completes a command when its copy has ended.
#pragma once

#include "job.hpp"

#include <atomic>
#include <deque>
#include <numeric>
#include <wavequeue/host.hpp>

/// The host's end of a stream, in the runtime's own memory.
template <class End> End make_end(u64 capacity, GPU(Stream_t) launches) {
  u64 pinned_bytes = End::pinned_bytes(capacity), device_bytes = End::device_bytes(capacity);
  void* pinned = allocate_pinned(pinned_bytes);
  return End({pinned, device_address_of(pinned), pinned_bytes, allocate_zeroed(device_bytes, launches), device_bytes}, capacity);
}

class Proxy {
 public:
  Proxy(const u32* chunks, GPU(Stream_t) launches)
      : puts_(make_end<Puts>(128, launches)), replies_(make_end<Replies>(128, launches)), chunks_(chunks) {
    for (auto& event : copied_) event = new_event();
    puts_.set_spin(std::chrono::milliseconds(1));
  }

  Link link() const { return {puts_.producer(), replies_.consumer()}; }

  /// Serves commands until it is told to stop, and has none left.
  void run(const std::atomic<bool>& stop) {
    auto start = [&](const Put& put, u64 position) { start_copy({put.workgroup, position}); };
    auto has_other_work = [&] { return !transfers_.empty() || stop; };
    while (puts_.read_pending(64, start, has_other_work) || !transfers_.empty()) {
      for (; !transfers_.empty() && has_passed(copied_[transfers_.front().workgroup]); transfers_.pop_front()) {
        finish(transfers_.front());
      }
    }
  }

 private:
  using Puts = wavequeue::host::Consumer<Put>;
  using Replies = wavequeue::host::Producer<Reply>;

  struct Transfer {
    u32 workgroup;
    u64 position;
  };

  void start_copy(Transfer transfer) {
    u32 first = transfer.workgroup * chunk_words;
    check(GPU(MemcpyAsync)(arrivals_ + first, chunks_ + first, sizeof(u32) * chunk_words, GPU(MemcpyDeviceToHost), copies_));
    check(GPU(EventRecord)(copied_[transfer.workgroup], copies_));
    transfers_.push_back(transfer);
  }

  void finish(Transfer transfer) {
    puts_.complete(transfer.position);
    const u32* chunk = arrivals_ + transfer.workgroup * chunk_words;
    replies_.push({transfer.workgroup, std::accumulate(chunk, chunk + chunk_words, u64(0))});
  }

  Puts puts_;
  Replies replies_;
  const u32* chunks_;
  u32* arrivals_ = static_cast<u32*>(allocate_pinned(sizeof(u32) * workgroups * chunk_words));
  GPU(Stream_t) copies_ = new_stream();
  /// A workgroup has one transfer at a time.
  GPU(Event_t) copied_[workgroups];
  /// Oldest first, which is the order in which they end.
  std::deque<Transfer> transfers_;
};
