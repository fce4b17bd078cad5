// What the kernels on a pool share.
#pragma once

#include "job.hpp"

WAVEQUEUE_DEVICE Pool<u64> pool(const Job& job) { return Pool<u64>::at(job.device, job.capacity, job.width); }

/// Records the base and the cell's count of holders so far, and adds one to that, slowly.
WAVEQUEUE_DEVICE void use(Lease<u64> lease, const Call& call) {
  call.record.outcome = {lease.status(), u32(bool(lease)), 0};
  if (!lease) return;
  u64 holders = *lease;
  dawdle();
  *lease = holders + 1;
  call.record.values[0] = holders;
  call.record.values[1] = lease.base();
  // In every other workgroup, the members of a group give up their cells at different times.
  if (platform::workgroup_id() & 1 && platform::lane_id() & 2) lease.release();
  dawdle();
}

KERNEL(fill, for (u32 buffer = 0; buffer < job.capacity; ++buffer) pool(job).fill(buffer * job.width))
