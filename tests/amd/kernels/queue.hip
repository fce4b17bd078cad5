#include "job.hpp"

WAVEQUEUE_DEVICE Queue<u64> queue(const Job& job) { return Queue<u64>::at(job.device, job.capacity); }

ON_EVERY_GROUP(push) { call.record.outcome = queue(job).push(group, call.item()); }
ON_EVERY_GROUP(pop) { call.record.outcome = queue(job).pop(group, call.record.values[0]); }

ON_EVERY_GROUP(push_several) { call.record.outcome = queue(job).push(group, call.items().each); }
ON_EVERY_GROUP(pop_several) { call.record.outcome = queue(job).pop(group, call.record.values); }

KERNEL(close, queue(job).close())
KERNEL(abort, queue(job).abort())
