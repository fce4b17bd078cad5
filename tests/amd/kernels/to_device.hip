#include "to_device.hpp"

ON_EVERY_GROUP(pop) { call.record.outcome = consumer(job).pop(group, call.record.values[0]); }

/// The members meet in the handler, where each also records the leader's item.
ON_EVERY_GROUP(read) {
  call.record.outcome = consumer(job).read(group, [&](u64 item) {
    call.record.values[0] = item;
    call.record.values[1] = group.broadcast(item);
  });
}
