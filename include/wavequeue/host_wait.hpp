// How the host's ends wait. Every call that waits is `attempt_until` over a step that does not.
//
// Invariant: a wait gives up only after an attempt that began once `stop` had returned true. So it
// misses nothing that happened before the reason to stop.
#ifndef WAVEQUEUE_HOST_WAIT_HPP
#define WAVEQUEUE_HOST_WAIT_HPP

#include "host_pace.hpp"
#include "outcome.hpp"
#include "platform_host.hpp"

namespace wavequeue::detail {

struct NeverStop {
  bool operator()() const { return false; }
};

/// Repeats `attempt` while it gives the status `again`. Gives `timed_out` if `stop` ends the wait.
template <class Stop, class Attempt> Outcome attempt_until(Stop& stop, Nanoseconds spin, Status again, Attempt attempt) {
  if (Outcome outcome = attempt(); outcome.status != again) return outcome;
  for (Backoff backoff(spin);; backoff.pause()) {
    bool is_last = stop();
    if (Outcome outcome = attempt(); outcome.status != again) return outcome;
    if (is_last) return {Status::timed_out, 0, 0};
    platform::host_found_nothing();
  }
}

}  // namespace wavequeue::detail

#endif
