#include "to_host.hpp"

WAVEQUEUE_DEVICE Queue<u64> queue(const Job& job) { return Queue<u64>::at(job.device, job.capacity); }
WAVEQUEUE_DEVICE TryQueue<u64> try_queue(const Job& job) { return TryQueue<u64>::at(job.device, job.capacity); }

/// The last member writes its item for the group, slowly.
template <class Group> WAVEQUEUE_DEVICE auto fill(const Group& group, const Call& call) {
  return [&](u64& slot) {
    if (group.rank() == group.size() - 1) dawdle(), slot = call.item();
  };
}
WAVEQUEUE_DEVICE auto keep(const Call& call) {
  return [&](const u64& slot) { dawdle(), call.record.values[0] = slot; };
}

ON_EVERY_GROUP(push) { call.record.outcome = queue(job).push_in_place(group, fill(group, call)); }
ON_EVERY_GROUP(pop) { call.record.outcome = queue(job).pop_in_place(group, keep(call)); }
ON_EVERY_GROUP(try_push) { call.record.outcome = try_queue(job).try_push_in_place(group, fill(group, call)); }
ON_EVERY_GROUP(try_pop) { call.record.outcome = try_queue(job).try_pop_in_place(group, keep(call)); }
ON_EVERY_GROUP(to_host) { call.record.outcome = producer(job).push_in_place(group, fill(group, call)); }
