// When a wait gives up.
#ifndef WAVEQUEUE_DEADLINE_HPP
#define WAVEQUEUE_DEADLINE_HPP

#include "platform.hpp"

namespace wavequeue {

/// A moment on this GPU's clock. Of a group's deadlines, only the leader's counts.
class Deadline {
 public:
  WAVEQUEUE_DEVICE static Deadline after(u64 nanoseconds) {
    u64 at = platform::nanoseconds() + nanoseconds;
    return Deadline(at < nanoseconds ? ~u64(0) : at);
  }

  WAVEQUEUE_DEVICE bool has_passed() const { return platform::nanoseconds() >= at_; }

 private:
  WAVEQUEUE_DEVICE explicit Deadline(u64 at) : at_(at) {}

  u64 at_;
};

namespace detail {

/// The deadlines that need no clock: one that never passes, and one that has passed already.
struct Never {
  WAVEQUEUE_DEVICE bool has_passed() const { return false; }
};
struct Now {
  WAVEQUEUE_DEVICE bool has_passed() const { return true; }
};

template <class Until> constexpr bool may_pass = true;
template <> inline constexpr bool may_pass<Never> = false;
template <class Until> constexpr bool may_wait = true;
template <> inline constexpr bool may_wait<Now> = false;

}  // namespace detail
}  // namespace wavequeue

#endif
