#include "to_host.hpp"

ON_EVERY_GROUP(push) { call.record.outcome = producer(job).push(group, call.item()); }
ON_EVERY_GROUP(push_several) { call.record.outcome = producer(job).push(group, call.items().each); }

ON_EVERY_GROUP(wait_handled) {
  push_and(group, job, call, [&](u64 position) { return producer(job).wait_handled(group, position); });
}
ON_EVERY_GROUP(quiet) {
  push_and(group, job, call, [&](u64) { return producer(job).quiet(group); });
}
KERNEL(is_handled, push_and(Lane(), job, call, [&](u64 position) {
         while (!producer(job).is_handled(position)) dawdle();
         return Status::ok;
       }))

KERNEL(close, producer(job).close())
