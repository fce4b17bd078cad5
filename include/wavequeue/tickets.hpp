// The tickets of a stream or a pool, for calls that wait and for calls that may give up.
//
// A ticket cannot be given back. So a call that may give up draws one only if the *supply* covers it: the
// room in a stream to the host, the items in a stream to the device, or the buffers given to a pool.
//
// At first the claims counter is the ticket counter. A call that waits adds to it, and one that may give up
// uses an exchange. When two calls collide in that exchange, the tickets become *counted*, until a reset.
// Every call then adds its width to the claims, and draws from a second counter once the supply covers its
// claim. A call that may give up takes back a claim that is not covered, and one that waits joins a line.
//
// Invariant: the supply covers every counted ticket. The last of their holders to read the claims saw all the
// others' claims, except those behind it in the line, and the last in the line saw those.
#ifndef WAVEQUEUE_TICKETS_HPP
#define WAVEQUEUE_TICKETS_HPP

#include "deadline.hpp"
#include "slot.hpp"

namespace wavequeue::detail {

/// In the claims: the tickets are counted, and the other counters have been set up for that.
constexpr u64 counted_bit = u64(1) << 61, ready_bit = u64(1) << 60;

/// The count in a word whose top four bits are flags.
WAVEQUEUE_ANYWHERE u64 count_in(u64 word) { return word & (ready_bit - 1); }

/// The bytes from the claims to the end of the last counter. The lines between the counters are the caller's.
constexpr u64 tickets_bytes = 3 * counter_spacing + 128;

template <Scope S> struct Tickets {
  u64* claims;

  /// The next counted ticket.
  WAVEQUEUE_ANYWHERE u64* drawn() const { return claims + counter_spacing / 8; }
  /// The claims that will not be taken back. It lags behind them, and only it can justify a refusal.
  WAVEQUEUE_ANYWHERE u64* firm() const { return claims + 2 * counter_spacing / 8; }
  /// The claims that have ever joined the line.
  WAVEQUEUE_ANYWHERE u64* lined() const { return claims + 3 * counter_spacing / 8; }

  WAVEQUEUE_DEVICE static u64 add(u64* counter, u64 amount) { return platform::fetch_add<Order::relaxed, S>(counter, amount); }
  WAVEQUEUE_DEVICE static u64 peek(const u64* counter) { return platform::load<Order::relaxed, S>(counter); }

  /// Makes the tickets counted, if no other call has.
  WAVEQUEUE_DEVICE void start_counting() const {
    u64 before = platform::fetch_or<Order::relaxed, S>(claims, counted_bit);
    if (before & (counted_bit | closed_bit)) return;
    platform::store<Order::relaxed, S>(drawn(), before);
    add(firm(), before);
    // Release: pairs with the fence in `draw_counted`, and the load in `count`.
    platform::fetch_or<Order::release, S>(claims, ready_bit);
  }

  /// The first of `width` counted tickets, for a caller that has seen `ready_bit`. It has closed_bit after a close.
  WAVEQUEUE_DEVICE u64 draw_counted(u32 width) const {
    // Acquire: pairs with the update in `start_counting`.
    // Unchecked: in a model, an update always follows the stores that ran before it.
    platform::fence<Order::acquire, S>();
    return add(drawn(), width);
  }

  /// The number of tickets drawn. After a close it is just closed_bit, and `not_yet` while counting starts.
  WAVEQUEUE_DEVICE u64 count() const {
    // Acquire: pairs with the update in `start_counting`.
    // Unchecked scope: only streams count and close their tickets, and they have device scope.
    u64 word = platform::load<Order::acquire, S>(claims);
    if (word & counted_bit && !(word & closed_bit)) {
      if (!(word & ready_bit)) return not_yet;
      word = peek(drawn());
    }
    return word & closed_bit ? closed_bit : word;
  }

  /// Refuses later draws. The first caller gets `then(the final number of tickets)`.
  template <class Then> WAVEQUEUE_DEVICE void close(Then then) const {
    // Unchecked scope: as in `count`.
    u64 word = platform::fetch_or<Order::relaxed, S>(claims, closed_bit);
    if (word & closed_bit) return;
    if (word & counted_bit) {
      each_until(Lane(), [&](u32) {
        if (peek(claims) & ready_bit) return true;
        platform::found_nothing();
        return false;
      });
      // Acquire: pairs with the update in `start_counting`.
      // Unchecked: as in `draw_counted`.
      platform::fence<Order::acquire, S>();
      // Unchecked scope: as in `count`.
      word = platform::fetch_or<Order::relaxed, S>(drawn(), closed_bit);
    }
    then(word);
  }
};

/// One leader's draw of `width` tickets. It calls `attempt` in each round, until that gives the first ticket
/// or a refusal. The first attempt never waits for the supply.
///
/// A supply has these calls, where `count` is a number of tickets:
/// - `look_ahead()` may start a load that the next call would make.
/// - `covers(count)` says whether it is known to. It does not poll the host.
/// - `wait_for(count, round)` gives 0 once it does, `not_yet`, or a refusal. It times out only on a look that
///   began after the last `restart()`. A wait that has given `not_yet` goes on until it gives something else.
template <Scope S, class Until> class Draw {
 public:
  WAVEQUEUE_DEVICE Draw(u64* claims, u32 width) : tickets_{claims}, width_(width) {}

  template <class Supply> WAVEQUEUE_DEVICE u64 attempt(Supply& supply, u64 round) {
    if (has_begun_) return may_pass<Until> ? wait_unclaimed(supply, round) : wait_in_line(supply, round);
    return settle(supply, begin(supply));
  }

  /// The two halves of the first attempt. This one gives the claims, which for a call that waits are its
  /// ticket if they have no flag.
  template <class Supply> WAVEQUEUE_DEVICE u64 begin(Supply& supply) {
    has_begun_ = true;
    // With no branch between them, this access and the supply's make one trip to memory.
    u64 claims = may_pass<Until> ? Counters::peek(tickets_.claims) : Counters::add(tickets_.claims, width_);
    supply.look_ahead();
    return claims;
  }
  template <class Supply> WAVEQUEUE_DEVICE u64 settle(Supply& supply, u64 claims) {
    if (claims & closed_bit) return refuse(Status::closed);
    if constexpr (may_pass<Until>) {
      return is_covered(supply, claims) ? claim(supply, claims) : not_yet;
    } else {
      if (!(claims & counted_bit)) return claims;
      if (is_covered(supply, claims)) return draw_and_confirm();
      Counters::add(tickets_.firm(), width_);
      // Release: pairs with the load in `wait_in_line`, which must then find this claim among the claims.
      place_ = platform::fetch_add<Order::release, S>(tickets_.lined(), width_);
      return not_yet;
    }
  }

 private:
  using Counters = Tickets<S>;

  /// Whether a claim that follows `claims` may draw.
  template <class Supply> WAVEQUEUE_DEVICE bool is_covered(Supply& supply, u64 claims) const {
    return (claims & ready_bit || !(claims & counted_bit)) && supply.covers(count_in(claims) + width_);
  }

  WAVEQUEUE_DEVICE u64 draw() const {
    u64 ticket = tickets_.draw_counted(width_);
    return ticket & closed_bit ? refuse(Status::closed) : ticket;
  }

  /// In this order, the draw does not wait for the other update.
  WAVEQUEUE_DEVICE u64 draw_and_confirm() const {
    u64 ticket = draw();
    Counters::add(tickets_.firm(), width_);
    return ticket;
  }

  /// For a call that may give up, and has just seen that `claims` leave it enough. Only such a call claims, so
  /// a crowd that keeps retrying cannot hold the claims up.
  template <class Supply> WAVEQUEUE_DEVICE u64 claim(Supply& supply, u64 claims) const {
    if (!(claims & counted_bit)) {
      if (platform::compare_exchange<Order::relaxed, S>(tickets_.claims, claims, claims + width_) == claims) return claims;
      tickets_.start_counting();
      return not_yet;
    }
    // After a close it is `draw` that refuses.
    if (!supply.covers(count_in(Counters::add(tickets_.claims, width_)) + width_)) {
      Counters::add(tickets_.claims, 0 - u64(width_));
      return not_yet;
    }
    return draw_and_confirm();
  }

  /// A round of a call that may give up. It waits until the supply covers the firm claims and its own.
  template <class Supply> WAVEQUEUE_DEVICE u64 wait_unclaimed(Supply& supply, u64 round) {
    bool looks = !wanted_ || round % platform::rounds_per_check == 0;
    u64 claims = 0, needed = 0;
    if (looks) {
      claims = Counters::peek(tickets_.claims);
      u64 firm = Counters::peek(tickets_.firm());
      needed = (claims & counted_bit ? firm : count_in(claims)) + width_;
      if (!wanted_) wanted_ = needed;
    }
    u64 refusal = supply.wait_for(claims & closed_bit ? 0 : wanted_, round);
    if (claims & closed_bit) return refuse(Status::closed);
    if (refusal) return refusal;
    bool is_settled = wanted_ == needed;
    wanted_ = 0;
    supply.restart();
    if (looks && is_covered(supply, claims)) return claim(supply, claims);
    if (is_settled) platform::found_nothing();
    return not_yet;
  }

  /// A round of a call that waits. The supply must cover every claim but those behind it in the line.
  template <class Supply> WAVEQUEUE_DEVICE u64 wait_in_line(Supply& supply, u64 round) {
    if (!wanted_ || round % platform::rounds_per_check == 0) {
      // Acquire: pairs with the update in `settle`.
      u64 behind = platform::load<Order::acquire, S>(tickets_.lined()) - place_ - width_;
      u64 claims = Counters::peek(tickets_.claims), needed = count_in(claims) - behind;
      if (claims & closed_bit) return supply.wait_for(0, round), refuse(Status::closed);
      if (!(claims & ready_bit)) return platform::found_nothing(), not_yet;
      // A claim that is about to be taken back makes it too high, and never too low.
      if (!wanted_ || needed < wanted_) wanted_ = needed;
    }
    u64 refusal = supply.wait_for(wanted_, round);
    return refusal ? refusal : draw();
  }

  Counters tickets_;
  u32 width_;
  bool has_begun_ = false;
  /// The count that the supply must cover, or 0 until that is known, and the claims ahead in the line.
  u64 wanted_ = 0, place_ = 0;
};

}  // namespace wavequeue::detail

#endif
