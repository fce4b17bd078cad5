// The threads that share one reservation: a lane alone, some lanes of a wave, or a workgroup.
//
// A group fixes its members when it is made. Every member makes each call on it, in the same order
// and on the same queue. All three kinds have the same methods, so each protocol is written once.
#ifndef WAVEQUEUE_GROUP_HPP
#define WAVEQUEUE_GROUP_HPP

#include "platform.hpp"

namespace wavequeue {

/// The calling thread alone.
struct Lane {
  WAVEQUEUE_DEVICE u32 size() const { return 1; }
  WAVEQUEUE_DEVICE u32 rank() const { return 0; }
  WAVEQUEUE_DEVICE bool is_leader() const { return true; }
  WAVEQUEUE_DEVICE u64 broadcast(u64 value) const { return value; }
  WAVEQUEUE_DEVICE void sync() const {}
};

/// Any lanes of one wave. The lowest leads.
class Wave {
 public:
  /// The lanes of `mask`, of which the caller is one.
  WAVEQUEUE_DEVICE explicit Wave(Mask mask) : mask_(mask) {}
  /// Whichever lanes reach this call together.
  WAVEQUEUE_DEVICE static Wave active() { return Wave(platform::active_mask()); }

  WAVEQUEUE_DEVICE Mask mask() const { return mask_; }
  WAVEQUEUE_DEVICE u32 size() const { return platform::count_ones(mask_); }
  /// The number of members below the caller.
  WAVEQUEUE_DEVICE u32 rank() const { return platform::count_ones(mask_ & ((Mask(1) << platform::lane_id()) - 1)); }
  WAVEQUEUE_DEVICE u32 leader() const { return platform::lowest_one(mask_); }
  WAVEQUEUE_DEVICE bool is_leader() const { return platform::lane_id() == leader(); }
  /// The members that voted yes.
  WAVEQUEUE_DEVICE Mask ballot(bool vote) const { return platform::ballot(mask_, vote); }
  /// The leader's value. It orders no memory.
  WAVEQUEUE_DEVICE u64 broadcast(u64 value) const { return platform::shuffle(mask_, value, leader()); }
  /// What each member did before this call is visible to every other after it.
  WAVEQUEUE_DEVICE void sync() const { platform::sync_wave(mask_); }

 private:
  Mask mask_;
};

/// Every thread of the workgroup. The first leads.
struct Workgroup {
  WAVEQUEUE_DEVICE u32 size() const { return platform::workgroup_size(); }
  WAVEQUEUE_DEVICE u32 rank() const { return platform::thread_id(); }
  WAVEQUEUE_DEVICE bool is_leader() const { return rank() == 0; }
  WAVEQUEUE_DEVICE u64 broadcast(u64 value) const {
    u64* cell = platform::workgroup_cell();
    if (is_leader()) platform::put(cell, value);
    sync();
    value = platform::get(cell);
    // Or the next broadcast could overwrite the cell before a slow wave has read it.
    sync();
    return value;
  }
  WAVEQUEUE_DEVICE void sync() const { platform::sync_workgroup(); }
};

/// The leader alone calls `work`, and every member gets the u64 that it returns.
template <class Group, class Work> WAVEQUEUE_DEVICE u64 elect(const Group& group, Work work) {
  u64 value = 0;
  if (group.is_leader()) value = work();
  return group.broadcast(value);
}

}  // namespace wavequeue

#endif
