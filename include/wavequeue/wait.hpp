// The two ways for a group to wait: `elect_until`, in which the leader polls, and `each_until`, in which
// every member does. Every wait on the device is one of them.
//
// Invariant: the members of a wave run each round of the loop together, pause together and leave together.
// A wave runs one of its branches at a time. So a member that is left at a shuffle while another pauses can
// starve the branch that both are waiting for.
//
// In lockstep, a lane that leaves a loop does nothing more until its whole wave has left. So whatever
// another caller may be waiting for happens inside the loop, in `attempt` or in `then`. The exit is the
// same for the whole wave, or the compiler would move that work out of the loop.
#ifndef WAVEQUEUE_WAIT_HPP
#define WAVEQUEUE_WAIT_HPP

#include "group.hpp"

namespace wavequeue::detail {

template <class Group> constexpr bool is_lane = false;
template <> inline constexpr bool is_lane<Lane> = true;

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

/// Waits for every member. It comes before a leader takes anything that other callers wait for: a member
/// that is late may be such a caller, and the leader's next broadcast would wait for it for ever.
template <class Group> WAVEQUEUE_DEVICE void converge(const Group& group) { group.sync(); }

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

/// Whether the caller may leave `each_until`, which for a wave is once all its members are done.
///
/// Members that run together vote without waiting. A ballot that waits for diverged members can starve the
/// wave's other branches, so it is held only once in `rounds_per_ballot` rounds.
WAVEQUEUE_DEVICE bool may_leave(const Wave& wave, bool done, u32 round) {
  if ((platform::active_ballot(done) & wave.mask()) == wave.mask()) return true;
  return round % platform::rounds_per_ballot == 0 && wave.ballot(done) == wave.mask();
}
/// All of a wave's lanes are members, so it has no other branch. Lanes in lockstep leave together, in case
/// `then` has a barrier.
WAVEQUEUE_DEVICE bool may_leave(const Workgroup&, bool done, u32) { return platform::all_in_lockstep(done); }
/// A lane leaves alone.
template <class Group> WAVEQUEUE_DEVICE bool may_leave(const Group&, bool done, u32) { return done; }

/// Each member calls `attempt(round)` until it returns true, and then calls `then()`.
template <class Group, class Attempt, class Then>
WAVEQUEUE_DEVICE void each_until(const Group& group, Attempt attempt, Then then) {
  bool done = false;
  auto is_over = [&](u64 round) {
    if (!done) done = attempt(u32(round));
    return may_leave(group, done, u32(round));
  };
  repeat(is_over, then);
}

/// The same, for an attempt that does all the work.
template <class Group, class Attempt> WAVEQUEUE_DEVICE void each_until(const Group& group, Attempt attempt) {
  each_until(group, attempt, [] {});
}

}  // namespace wavequeue::detail

#endif
