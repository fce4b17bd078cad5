// The two ways to wait. Every wait in the header is one of them.
//
// Invariant: the members of a wave go round the loop together, sleep together and leave together. A
// wave's branches take turns on one processor, and the slots that one waits for may be held by another.
// Under racecheck, that other gets no turn if a lane sleeps while its group stands at a shuffle.
#ifndef WAVEQUEUE_WAIT_HPP
#define WAVEQUEUE_WAIT_HPP

#include "group.hpp"

namespace wavequeue::detail {

/// What an attempt returns in order to be called again.
constexpr u64 not_yet = ~u64(0);

/// The leader calls `attempt(round)`, from round 1 on, until it returns something other than
/// `not_yet`. Every member gets that.
template <class Group, class Attempt> WAVEQUEUE_DEVICE u64 elect_until(const Group& group, Attempt attempt) {
  platform::Pause pause;
  for (u64 round = 1;; ++round) {
    u64 value = elect(group, [&]() -> u64 { return attempt(round); });
    if (value != not_yet) return value;
    pause.after(u32(round));
  }
}

/// Members that run together need not stand for each other, so the real ballot is rare: it is for those
/// that have parted. With one in every round, a wave's branches starve each other under racecheck.
WAVEQUEUE_DEVICE bool may_go_on(const Wave& wave, bool done, u32 round) {
  if ((platform::active_ballot(done) & wave.mask()) == wave.mask()) return true;
  return round % platform::rounds_per_ballot == 0 && wave.ballot(done) == wave.mask();
}
/// A lane has nobody to stand for it, and a workgroup's waves have no other branch.
template <class Group> WAVEQUEUE_DEVICE bool may_go_on(const Group&, bool done, u32) { return done; }

/// Each member calls `attempt(round)`, from round 1 on, until it returns true.
template <class Group, class Attempt> WAVEQUEUE_DEVICE void each_until(const Group& group, Attempt attempt) {
  platform::Pause pause;
  bool done = false;
  for (u32 round = 1;; ++round) {
    if (!done) done = attempt(round);
    if (may_go_on(group, done, round)) return;
    pause.after(round);
  }
}

}  // namespace wavequeue::detail

#endif
