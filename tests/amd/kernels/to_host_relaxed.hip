#include "to_host.hpp"

struct Command {
  u64 item, complement;
};
using Stream = StreamProducer<Command, Relaxed>;

WAVEQUEUE_DEVICE Stream relaxed(const Job& job) {
  auto laps = detail::Laps::of<Command>(job.capacity, Stream::Slots::item_tag);
  return stream_of<Stream>(job, laps, Stream::Slots::stamps_each);
}

WAVEQUEUE_DEVICE Command command(const Call& call, u32 k) { return {call.item(k), ~call.item(k)}; }

ON_EVERY_GROUP(push) { call.record.outcome = relaxed(job).push(group, command(call, 0)); }
ON_EVERY_GROUP(push_several) {
  Command commands[several] = {command(call, 0), command(call, 1), command(call, 2), command(call, 3)};
  call.record.outcome = relaxed(job).push(group, commands);
}
ON_EVERY_GROUP(try_push) { call.record.outcome = relaxed(job).try_push(group, command(call, 0)); }
