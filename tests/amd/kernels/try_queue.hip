#include "job.hpp"

WAVEQUEUE_DEVICE TryQueue<u64> queue(const Job& job) { return TryQueue<u64>::at(job.device, job.capacity); }

ON_EVERY_GROUP(push) { call.record.outcome = queue(job).try_push(group, call.item()); }
ON_EVERY_GROUP(pop) { call.record.outcome = queue(job).try_pop(group, call.record.values[0]); }

ON_EVERY_GROUP(pop_some) { call.record.outcome = queue(job).try_pop_some(group, call.record.values[0]); }

ON_EVERY_GROUP(push_several) { call.record.outcome = queue(job).try_push(group, call.items().each); }
ON_EVERY_GROUP(pop_several) { call.record.outcome = queue(job).try_pop(group, call.record.values); }

KERNEL(odd_lanes_push_and_even_lanes_pop,
       call.record.outcome = is_odd_lane() ? queue(job).try_push(Lane(), call.item())
                                           : queue(job).try_pop(Lane(), call.record.values[0]))

KERNEL(close, queue(job).close())
KERNEL(abort, queue(job).abort())
