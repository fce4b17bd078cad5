// Tuning for the host's ends: how long they spin, nap and rest. It affects no result.
#ifndef WAVEQUEUE_HOST_PACE_HPP
#define WAVEQUEUE_HOST_PACE_HPP

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "platform.hpp"

namespace wavequeue::detail {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::nanoseconds;

constexpr Nanoseconds default_spin{50'000};

inline void spin_hint() {
#if defined(__x86_64__)
  asm volatile("pause");
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// The pauses between the rounds of one wait. A GPU cannot wake a thread, so a waiter spins and then
/// naps, each time for a share of what it has waited.
class Backoff {
 public:
  explicit Backoff(Nanoseconds spin) : spin_(spin) {}

  void pause() const {
    Nanoseconds waited = Clock::now() - start_;
    if (waited < spin_) return spin_hint();
    std::this_thread::sleep_for(std::min(waited / 8, longest_nap));
  }

 private:
  static constexpr Nanoseconds longest_nap{2'000'000};

  Nanoseconds spin_;
  Clock::time_point start_ = Clock::now();
};

/// Keeps a consumer out of the cache lines that a GPU is writing, as src/stream/pace.rs does.
///
/// Each write to a line that a core has read must first take the line back, and a kernel's fence waits
/// for all such writes. So a consumer that has caught up rests, while the next items gather.
class Pace {
 public:
  /// With `crowd` items between rests, a long rest would keep kernels waiting for room.
  explicit Pace(u64 crowd) : crowd_(crowd) {}

  void note_items(u64 count) { found_ += count; }

  /// Starts a rest, unless nothing has come since the last.
  void note_caught_up() {
    if (found_) rests_until_ = Clock::now() + rest_after(std::exchange(found_, 0));
  }

  /// Spins for what is left of the rest.
  void rest() {
    if (rests_until_ == Clock::time_point()) return;
    while (Clock::now() < rests_until_) spin_hint();
    rests_until_ = {};
  }

  /// The busier the stream, the longer the rest.
  Nanoseconds rest_after(u64 found) {
    peak_ = std::max(std::min(found, 2 * crowd_), peak_ - peak_ / 8);
    return shortest_rest + rest_per_item * i64(peak_ < crowd_ ? std::min(found, most_items_counted) : 0);
  }

 private:
  /// The shortest is less than a kernel takes to learn that its item is handled, and to send the next.
  static constexpr Nanoseconds shortest_rest{1500}, rest_per_item{100};
  static constexpr u64 most_items_counted = 85;

  u64 crowd_;
  /// The items found since the last rest, and the most that were found between two recent rests.
  u64 found_ = 0, peak_ = 0;
  Clock::time_point rests_until_;
};

}  // namespace wavequeue::detail

#endif
