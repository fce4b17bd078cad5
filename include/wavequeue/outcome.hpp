// What a call tells each lane.
#ifndef WAVEQUEUE_OUTCOME_HPP
#define WAVEQUEUE_OUTCOME_HPP

#include "platform.hpp"

namespace wavequeue {

enum class Status : u32 {
  ok,
  /// A `try_` call found too little room.
  full,
  /// A `try_` call found too few items.
  empty,
  /// No call gives this. The host's ends use it between their attempts.
  busy,
  /// The queue is closed. A consumer sees this only where no item will ever come.
  closed,
  /// The queue was aborted, or the host's end of the stream is gone.
  aborted,
  /// The group asked for more slots than one reservation may hold.
  too_wide,
  /// The host made the handle for items of another size than the kernel's, or for another kind of stream.
  /// From `Pool::adopt`: the base is not travelling.
  wrong_item,
  /// The deadline passed. The call has changed nothing.
  timed_out,
};

/// True if all of this lane's items moved.
struct Outcome {
  Status status;
  /// How many of this lane's items moved, from the first on.
  u32 count;
  /// The position of the last of them, or 0. The first item ever pushed is at 1.
  u64 position;

  WAVEQUEUE_ANYWHERE explicit operator bool() const { return status == Status::ok; }
};

}  // namespace wavequeue

#endif
