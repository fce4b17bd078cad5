// A mirror: one word of device memory that copies a count which the host raises. Reads over the bus
// queue up, so of all who wait for the count only one, the poller, polls the host. The rest poll the mirror.
//
// | bits     | meaning                                                              |
// |----------|----------------------------------------------------------------------|
// | 63, 62   | closed_bit and aborted_bit. With either, the count is final          |
// | 61       | there is a poller: the waiter that set this bit, until its wait ends |
// | 60       | flips each time that a poller has polled the host                    |
// | 59 to 0  | the count                                                            |
//
// Invariant: only the poller changes the word, and its count never passes the host's. Every write is a
// read-modify-write, so an acquire of the word pairs with every release before it.
#ifndef WAVEQUEUE_MIRROR_HPP
#define WAVEQUEUE_MIRROR_HPP

#include "tickets.hpp"

namespace wavequeue::detail {

constexpr u64 aborted_bit = u64(1) << 62, poller_bit = u64(1) << 61, flip_bit = u64(1) << 60;
constexpr u64 final_bits = closed_bit | aborted_bit;

/// Why the count in `word` is final, or else `ok`.
WAVEQUEUE_DEVICE Status ending_in(u64 word) {
  return word & aborted_bit ? Status::aborted : word & closed_bit ? Status::closed : Status::ok;
}

/// One leader's wait on a mirror. It calls `reach` in each round, until that gives something
/// other than `not_yet`.
///
/// `Host::read(wanted, needs_flags)` gives the host's count and its flags. It may leave the flags out if
/// the count is `wanted` or more, or `needs_flags` is false.
template <class Host, class Until> class MirrorWait {
 public:
  WAVEQUEUE_DEVICE MirrorWait(u64* mirror, Host host, Until deadline) : mirror_(mirror), host_(host), deadline_(deadline) {}

  /// Gives 0 once the count is `wanted` or more, or else a refusal. It times out only on a count that was
  /// read from the host during this wait. With `has_looked`, it uses the `look` that has just been made.
  WAVEQUEUE_DEVICE u64 reach(u64 wanted, u64 round, bool has_looked = false) {
    if (!is_poller_ && !has_looked) load_mirror();
    return advance(wanted, round);
  }

  /// Loads the mirror, between waits.
  WAVEQUEUE_DEVICE void look() { load_mirror(); }
  /// The mirror as last seen.
  WAVEQUEUE_DEVICE u64 seen() const { return seen_; }

  /// Begins another wait, whose timeout needs polls of its own.
  WAVEQUEUE_DEVICE void restart() {
    flips_ = 0;
    has_tried_ = false;
  }

 private:
  /// The first flip may end a poll that began before the first `try_become_poller`. The second cannot.
  static constexpr u32 enough_flips = 2;

  WAVEQUEUE_DEVICE static bool ends_wait(u64 word, u64 wanted) { return count_in(word) >= wanted || word & final_bits; }

  WAVEQUEUE_DEVICE void load_mirror() {
    u64 before = seen_;
    // Acquire: pairs with the fence in `poll_host`.
    seen_ = platform::load<Order::acquire, Scope::device>(mirror_);
    if (has_tried_ && (seen_ ^ before) & flip_bit) ++flips_;
  }

  /// The rest of a round of `reach`, after `load_mirror`.
  WAVEQUEUE_DEVICE u64 advance(u64 wanted, u64 round) {
    if (!is_poller_ && count_in(seen_) >= wanted) return 0;
    bool is_late = deadline_.has_passed();
    if (is_poller_ || !ends_wait(seen_, wanted)) {
      if (is_poller_ || !(seen_ & poller_bit) || (may_pass<Until> && !has_tried_)) try_become_poller();
      if (is_poller_) poll_host(wanted, is_late, round);
    }
    if (count_in(seen_) >= wanted) return 0;
    if (seen_ & final_bits) return refuse(ending_in(seen_));
    if (is_late && flips_ >= enough_flips) return refuse(Status::timed_out);
    if (is_late || !may_pass<Until>) platform::found_nothing();
    return not_yet;
  }

  /// Becomes the poller, if there is none.
  WAVEQUEUE_DEVICE void try_become_poller() {
    // Release: pairs with the update below in the poller. Its next poll then reads a count at least as new
    // as any that this caller has seen.
    if (may_pass<Until> && !has_tried_) platform::fence<Order::release, Scope::device>();
    // Acquire: pairs with the fence above, and with that in `poll_host`.
    seen_ = platform::fetch_or<Order::acquire, Scope::device>(mirror_, poller_bit);
    if (!(seen_ & poller_bit)) is_poller_ = true;
    seen_ |= poller_bit;
    has_tried_ = true;
  }

  /// Copies the host's count to the mirror, and stops being the poller if that ends this wait.
  WAVEQUEUE_DEVICE void poll_host(u64 wanted, bool is_late, u64 round) {
    u64 fresh = host_.read(wanted, is_late || round % platform::rounds_per_check == 0) | (seen_ & final_bits);
    is_poller_ = !is_late && !ends_wait(fresh, wanted);
    // Release: pairs with the acquires in `load_mirror` and `try_become_poller`, and passes the host's release on.
    if (count_in(fresh) != count_in(seen_)) platform::fence<Order::release, Scope::device>();
    u64 next = fresh | (~seen_ & flip_bit) | (is_poller_ ? poller_bit : 0);
    platform::fetch_add<Order::relaxed, Scope::device>(mirror_, next - seen_);
    seen_ = next;
    flips_ = enough_flips;
  }

  u64* mirror_;
  Host host_;
  Until deadline_;
  u64 seen_ = 0;
  /// The flips seen since the first `try_become_poller`. A poll of its own counts as enough.
  u32 flips_ = 0;
  bool is_poller_ = false, has_tried_ = false;
};

}  // namespace wavequeue::detail

#endif
