// The host's ends, against the header's own device code on CPU threads. .ci/cpp.sh builds and runs it.
#include <array>
#include <atomic>
#include <numeric>
#include <thread>
#include <vector>
#include <wavequeue/host.hpp>

#include "check.hpp"
#include "memory.hpp"

using namespace wavequeue;
using Items = std::vector<u32>;

/// A stream to the host, with both its ends.
template <class T = u32, class Kind = Ordered> struct ToHost {
  explicit ToHost(u64 capacity = 128) : memory(capacity), rx(memory.blocks, capacity), tx(rx.producer()) {}

  void push(const std::vector<T>& items) {
    for (const T& item : items) CHECK(tx.try_push(Lane(), item));
  }
  std::vector<T> read_pending(u64 most) {
    std::vector<T> items;
    rx.try_read_pending(most, [&](const T& item, u64) { items.push_back(item); });
    return items;
  }

  StreamMemory<host::Consumer<T, Kind>> memory;
  host::Consumer<T, Kind> rx;
  StreamProducer<T, Kind> tx;
};

/// A stream to the device, with both its ends.
template <class T = u32> struct ToDevice {
  ToDevice() : tx(memory.blocks, 128), rx(tx.consumer()) {}

  StreamMemory<host::Producer<T>> memory;
  host::Producer<T> tx;
  StreamConsumer<T> rx;
};

Items range(u32 first, u32 count) {
  Items items(count);
  std::iota(items.begin(), items.end(), first);
  return items;
}

const auto ignore = [](auto...) {};
const auto at_once = [] { return true; };

template <class End> void bad_input_is_refused_before_anything_is_written() {
  StreamMemory<End> memory;
  using host::Blocks;
  auto refuses = [&](const char* cause, auto change) {
    Blocks blocks = memory.blocks;
    change(blocks);
    return throws<std::invalid_argument>(cause, [&] { End(blocks, 128); });
  };
  for (void* Blocks::*field : {&Blocks::pinned, &Blocks::pinned_on_device, &Blocks::device}) {
    CHECK(refuses("is null", [&](Blocks& blocks) { blocks.*field = nullptr; }));
    CHECK(refuses("not aligned", [&](Blocks& blocks) { blocks.*field = static_cast<char*>(blocks.*field) + 64; }));
  }
  CHECK(refuses("pinned_bytes is", [](Blocks& blocks) { --blocks.pinned_bytes; }));
  CHECK(refuses("device_bytes is", [](Blocks& blocks) { --blocks.device_bytes; }));
  CHECK(refuses("overlap", [](Blocks& blocks) { blocks.device = blocks.pinned_on_device; }));
  for (u64 capacity : {0ull, 64ull, 1000ull, 1ull << 31, ~0ull}) {
    CHECK(throws<std::invalid_argument>("power of two", [&] { End::pinned_bytes(capacity); }));
    CHECK(throws<std::invalid_argument>("power of two", [&] { End::device_bytes(capacity); }));
    CHECK(throws<std::invalid_argument>("power of two", [&] { End(memory.blocks, capacity); }));
  }
  CHECK(memory.is_dirty_from(0));
}

void handles_hold_the_devices_addresses() {
  ToHost<> up;
  ToDevice<> down;
  using Addresses = std::initializer_list<const void*>;
  for (auto* address : Addresses{up.tx.cursor, up.tx.aborted, up.tx.end, up.tx.stamps, up.tx.slots}) {
    CHECK(up.memory.is_device_address(address));
  }
  for (auto* address : Addresses{down.rx.end, down.rx.words, down.rx.receipts}) CHECK(down.memory.is_device_address(address));
}

void a_moved_end_goes_on_and_the_old_one_refuses() {
  static_assert(!std::is_copy_constructible_v<host::Consumer<u32>> && !std::is_copy_assignable_v<host::Producer<u32>>);
  ToHost<> up;
  up.push({1, 2});
  CHECK(up.read_pending(1) == Items{1});
  auto rx = std::move(up.rx);
  CHECK(throws<std::logic_error>("moved from", [&] { up.read_pending(1); }));
  up.rx = std::move(rx);
  CHECK(up.read_pending(9) == Items{2});

  ToDevice<> down;
  CHECK(down.tx.try_push(1));
  auto tx = std::move(down.tx);
  CHECK(throws<std::logic_error>("moved from", [&] { down.tx.try_push(2); }));
  CHECK(tx.try_push(2).position == 2);
}

void kernels_see_only_what_is_complete() {
  ToHost<> up;
  up.push(range(10, 5));
  CHECK(up.read_pending(2) == range(10, 2) && up.read_pending(2) == range(12, 2));
  CHECK(!up.tx.is_handled(1));
  CHECK(throws<std::logic_error>("pending", [&] { up.rx.try_read(1, ignore); }));
  for (u64 position : {1, 1, 3}) {
    up.rx.complete(position);
    CHECK(up.tx.is_handled(position) && !up.tx.is_handled(position + 1));
  }
  CHECK(throws<std::out_of_range>("only items up to 4", [&] { up.rx.complete(5); }));
  CHECK(throws<std::out_of_range>("up to 3 are complete", [&] { up.rx.complete(2); }));
  CHECK(up.tx.is_handled(3) && !up.tx.is_handled(4));
  CHECK(up.rx.try_read_pending(9, [&](u32, u64 position) { up.rx.complete(position); }).position == 5);
  CHECK(up.tx.is_handled(5));
}

/// A look at a relaxed stream's next slot would unpack over the pending item that lies there.
template <class Kind> void a_whole_ring_stays_in_place_while_it_is_pending() {
  ToHost<u64, Kind> up;
  for (u64 lap = 0; lap < 3; ++lap) {
    up.push(std::vector<u64>(128, ~lap));
    std::vector<const u64*> pending;
    Outcome read = up.rx.read_pending(1000, [&](const u64& item, u64) { pending.push_back(&item); });
    CHECK(read.count == 128 && up.rx.read_pending(1, ignore).status == Status::full);
    CHECK(up.tx.try_push(Lane(), u64(0)).status == Status::full);
    for (const u64* item : pending) CHECK(*item == ~lap);
    up.rx.complete(read.position);
  }
}

template <class Kind> void a_handler_that_throws_repeats_no_earlier_command() {
  for (bool is_pending : {false, true}) {
    ToHost<u32, Kind> up(2048);
    up.push(range(1, 1056));
    Items done;
    bool has_thrown = false;
    auto handler = [&](u32 command, auto...) {
      if (command == 101 && !std::exchange(has_thrown, true)) throw std::runtime_error("no route");
      done.push_back(command);
    };
    auto read = [&] { return is_pending ? up.rx.try_read_pending(2048, handler) : up.rx.try_read(2048, handler); };
    CHECK(throws<std::runtime_error>("no route", read));
    CHECK(up.tx.is_handled(100) == !is_pending && !up.tx.is_handled(101));
    CHECK(throws<std::out_of_range>("up to 100", [&] { up.rx.complete(101); }));
    CHECK(read().count == 956 && done == range(1, 1056));
  }
}

void a_handler_that_reads_on_gets_no_item_twice() {
  ToHost<> up;
  up.push(range(0, 5));
  Items inner;
  CHECK(up.rx.try_read_pending(5, [&](u32, u64) { inner = up.read_pending(2); }).position == 1);
  CHECK(inner == range(1, 2) && up.read_pending(5) == range(3, 2));
}

void a_drain_may_start_before_the_launch() {
  ToHost<> up;
  std::atomic<bool> is_draining{false}, has_finished{false};
  std::thread kernel([&] {
    while (!is_draining) std::this_thread::yield();
    for (u32 item : range(0, 1056)) CHECK(up.tx.push(Lane(), item));
    has_finished = true;
  });
  Items items;
  auto stop = [&] {
    is_draining = true;
    return has_finished.load();
  };
  up.rx.drain_until(stop, [&](u32 item) { items.push_back(item); });
  kernel.join();
  CHECK(items == range(0, 1056));
}

/// The handler stands in for kernels that never let the stream run empty.
template <class Kind> void a_drain_stops_under_steady_load() {
  ToHost<u32, Kind> up;
  Items items;
  u32 pushed = 0, pushed_at_stop = 0;
  auto refill = [&] {
    while (up.tx.try_push(Lane(), pushed)) ++pushed;
  };
  up.push({pushed++});
  auto stop = [&] {
    refill();
    if (items.size() >= 1000) pushed_at_stop = pushed;
    return pushed_at_stop != 0;
  };
  CHECK(up.rx.drain_until(stop, [&](u32 item) { items.push_back(item), refill(); }) == Status::ok);
  CHECK(pushed_at_stop && items == range(0, pushed_at_stop));
}

void a_drain_waits_for_a_slow_push_that_holds_up_a_finished_one() {
  ToHost<> up;
  std::atomic<bool> has_begun{false}, has_stopped{false};
  std::thread kernel([&] {
    up.tx.push_in_place(Lane(), [&](u32& slot) {
      has_begun = true;
      while (!has_stopped) std::this_thread::yield();
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
      slot = 0;
    });
  });
  while (!has_begun) std::this_thread::yield();
  up.push({1});
  Items items;
  CHECK(up.rx.drain_until([&] { return has_stopped = true; }, [&](u32 item) { items.push_back(item); }) == Status::ok);
  kernel.join();
  CHECK(items == range(0, 2));
}

void a_drain_says_how_it_ended() {
  ToHost<> closed, aborted, faulted;
  closed.tx.close();
  aborted.rx.abort();
  CHECK(throws<std::runtime_error>("fault", [&] { faulted.tx.push_in_place(Lane(), [](u32&) { throw std::runtime_error("fault"); }); }));
  faulted.push({1});
  CHECK(closed.rx.drain_until(at_once, ignore) == Status::closed);
  CHECK(aborted.rx.drain_until(at_once, ignore) == Status::aborted);
  CHECK(faulted.rx.drain_until(at_once, ignore) == Status::timed_out);
}

void a_read_says_why_there_is_no_item_and_a_reset_starts_again() {
  ToHost<> up;
  for (u32 launch = 0; launch < 2; ++launch) {
    CHECK(up.rx.try_read(1, ignore).status == Status::empty);
    CHECK(up.rx.read(1, ignore, at_once).status == Status::timed_out);
    up.push({launch});
    up.tx.close();
    CHECK(up.rx.read(0, ignore).count == 0);
    CHECK(up.rx.read(9, [&](u32 item) { CHECK(item == launch); }).position == 1);
    CHECK(up.rx.read(1, ignore).status == Status::closed);
    up.rx.abort();
    up.rx.reset();
    up.memory.device.zero();
  }
  up.rx.abort();
  CHECK(up.rx.read(1, ignore).status == Status::aborted && up.tx.is_aborted());
}

void a_push_says_how_far_it_got_and_a_reset_starts_again() {
  ToDevice<> down;
  for (u32 launch = 0; launch < 2; ++launch) {
    Items items = range(1000 * launch, 200);
    Outcome pushed = down.tx.push_slice(items.data(), 200, at_once);
    CHECK(pushed.status == Status::timed_out && pushed.count == 128 && pushed.position == 128);
    CHECK(down.tx.try_push(0).status == Status::full && down.tx.quiet(at_once) == Status::timed_out);
    CHECK(throws<std::out_of_range>("position 129", [&] { down.tx.wait_handled(129); }));
    CHECK(throws<std::invalid_argument>("null", [&] { down.tx.push_slice(nullptr, 1); }));
    u32 item;
    CHECK(!down.tx.is_handled(1) && down.rx.pop(Lane(), item) && item == items[0]);
    CHECK(down.tx.wait_handled(1) == Status::ok && !down.tx.is_handled(2) && down.tx.push(7).position == 129);
    down.tx.close();
    CHECK(down.tx.push(0).status == Status::closed);
    down.tx.abort();
    CHECK(down.tx.push(0).status == Status::aborted && down.tx.quiet() == Status::aborted);
    down.tx.reset();
    down.memory.device.zero();
  }
}

template <size_t Bytes, class Kind> void items_go_there_and_back() {
  using Item = std::array<unsigned char, Bytes>;
  std::vector<Item> sent(1000), returned;
  for (size_t byte = 0; byte < 1000 * Bytes; ++byte) sent[byte / Bytes][byte % Bytes] = byte % 251;
  ToDevice<Item> down;
  ToHost<Item, Kind> up;
  std::thread kernel([&] {
    while (down.rx.read(Lane(), [&](const Item& item) { CHECK(up.tx.push(Lane(), item)); })) {}
    up.tx.close();
  });
  std::thread feeder([&] {
    CHECK(down.tx.push_slice(sent.data(), 1000).position == 1000 && down.tx.quiet() == Status::ok);
    down.tx.close();
  });
  while (up.rx.read(50, [&](const Item& item) { returned.push_back(item); })) {}
  kernel.join();
  feeder.join();
  CHECK(returned == sent);
}

void rests_grow_with_the_traffic_until_the_ring_is_crowded() {
  detail::Pace pace(1024);
  std::vector<i64> rests;
  for (u64 found : {1, 30, 1000, 4096, 30}) rests.push_back(pace.rest_after(found).count());
  CHECK(rests == std::vector<i64>{1600, 4500, 10'000, 1500, 1500});
}

int main() {
  run_tests({
      TEST(bad_input_is_refused_before_anything_is_written<host::Consumer<u32>>),
      TEST(bad_input_is_refused_before_anything_is_written<host::Producer<u32>>),
      TEST(handles_hold_the_devices_addresses),
      TEST(a_moved_end_goes_on_and_the_old_one_refuses),
      TEST(kernels_see_only_what_is_complete),
      TEST(a_whole_ring_stays_in_place_while_it_is_pending<Ordered>),
      TEST(a_whole_ring_stays_in_place_while_it_is_pending<Relaxed>),
      TEST(a_handler_that_throws_repeats_no_earlier_command<Ordered>),
      TEST(a_handler_that_throws_repeats_no_earlier_command<Relaxed>),
      TEST(a_handler_that_reads_on_gets_no_item_twice),
      TEST(a_drain_may_start_before_the_launch),
      TEST(a_drain_stops_under_steady_load<Ordered>),
      TEST(a_drain_stops_under_steady_load<Relaxed>),
      TEST(a_drain_waits_for_a_slow_push_that_holds_up_a_finished_one),
      TEST(a_drain_says_how_it_ended),
      TEST(a_read_says_why_there_is_no_item_and_a_reset_starts_again),
      TEST(a_push_says_how_far_it_got_and_a_reset_starts_again),
      TEST(items_go_there_and_back<1, Relaxed>),
      TEST(items_go_there_and_back<23, Relaxed>),
      TEST(items_go_there_and_back<16, Ordered>),
      TEST(rests_grow_with_the_traffic_until_the_ring_is_crowded),
  });
}
