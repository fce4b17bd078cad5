#include "to_host.hpp"

ON_EVERY_GROUP(try_push) { call.record.outcome = producer(job).try_push(group, call.items().each); }
ON_EVERY_GROUP(push) { call.record.outcome = producer(job).push(group, call.item(), Deadline::after(job.nanoseconds)); }

ON_EVERY_GROUP(wait_handled) {
  push_and(group, job, call, [&](u64 position) {
    return producer(job).wait_handled(group, position, Deadline::after(job.nanoseconds));
  });
}
ON_EVERY_GROUP(quiet) {
  push_and(group, job, call, [&](u64) { return producer(job).quiet(group, Deadline::after(job.nanoseconds)); });
}
