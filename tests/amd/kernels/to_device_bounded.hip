#include "to_device.hpp"

ON_EVERY_GROUP(pop) {
  call.record.outcome = consumer(job).pop(group, call.record.values[0], Deadline::after(job.nanoseconds));
}
ON_EVERY_GROUP(read) {
  auto keep = [&](u64 item) { call.record.values[0] = item; };
  call.record.outcome = consumer(job).read(group, keep, Deadline::after(job.nanoseconds));
}
