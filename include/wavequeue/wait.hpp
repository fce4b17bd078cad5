// The two ways to wait. Every wait in the header is one of them.
//
// Invariant: the members of a wave go round the loop together, sleep together and leave together. A
// wave's branches take turns on one processor, and the slots that one waits for may be held by another.
// Under racecheck, that other gets no turn if a lane sleeps while its group stands at a shuffle.
//
// In lockstep, a lane that leaves a loop does nothing more until its whole wave has left. So whatever
// another caller may be waiting for happens inside the loop, in `attempt` or in `then`. The exit is the
// same for the whole wave, or the compiler would move that work out again.
#ifndef WAVEQUEUE_WAIT_HPP
#define WAVEQUEUE_WAIT_HPP

#include "group.hpp"

namespace wavequeue::detail {

/// What an attempt returns in order to be called again.
constexpr u64 not_yet = ~u64(0);

/// Calls `is_over(round)`, from round 1 on, until it returns true, and then calls `then()`.
template <class IsOver, class Then> WAVEQUEUE_DEVICE void repeat(IsOver is_over, Then then) {
  platform::Pause pause;
  bool done = false;
  for (u64 round = 1;; ++round) {
    if (!done && is_over(round)) {
      then();
      done = true;
    }
    if (platform::all_in_lockstep(done)) return;
    pause.after(u32(round));
  }
}

/// Comes before a leader takes on a duty to other callers, such as polling the host for them. A leader
/// that is early would otherwise stand idle with it, waiting for a member that may be one of them.
template <class Group> WAVEQUEUE_DEVICE void gather(const Group& group) { group.sync(); }

/// The leader calls `attempt(round)` until it returns something other than `not_yet`. Every member then
/// calls `then` with that, and returns it.
template <class Group, class Attempt, class Then>
WAVEQUEUE_DEVICE u64 elect_until(const Group& group, Attempt attempt, Then then) {
  u64 value = not_yet;
  auto is_over = [&](u64 round) {
    value = elect(group, [&]() -> u64 { return attempt(round); });
    return value != not_yet;
  };
  repeat(is_over, [&] { then(value); });
  return value;
}

/// The same, for an attempt that does all the work.
template <class Group, class Attempt> WAVEQUEUE_DEVICE u64 elect_until(const Group& group, Attempt attempt) {
  return elect_until(group, attempt, [](u64) {});
}

/// Members that run together need not stand for each other, so the real ballot is rare: it is for those
/// that have parted. With one in every round, a wave's branches starve each other under racecheck.
WAVEQUEUE_DEVICE bool may_go_on(const Wave& wave, bool done, u32 round) {
  if ((platform::active_ballot(done) & wave.mask()) == wave.mask()) return true;
  return round % platform::rounds_per_ballot == 0 && wave.ballot(done) == wave.mask();
}
/// A workgroup's waves have no other branch. Lanes in lockstep stay together, in case `then` has a barrier.
WAVEQUEUE_DEVICE bool may_go_on(const Workgroup&, bool done, u32) { return platform::all_in_lockstep(done); }
/// A lane has nobody to stand for it.
template <class Group> WAVEQUEUE_DEVICE bool may_go_on(const Group&, bool done, u32) { return done; }

/// Each member calls `attempt(round)` until it returns true, and then calls `then()`.
template <class Group, class Attempt, class Then>
WAVEQUEUE_DEVICE void each_until(const Group& group, Attempt attempt, Then then) {
  bool done = false;
  auto is_over = [&](u64 round) {
    if (!done) done = attempt(u32(round));
    return may_go_on(group, done, u32(round));
  };
  repeat(is_over, then);
}

/// The same, for an attempt that does all the work.
template <class Group, class Attempt> WAVEQUEUE_DEVICE void each_until(const Group& group, Attempt attempt) {
  each_until(group, attempt, [] {});
}

}  // namespace wavequeue::detail

#endif
