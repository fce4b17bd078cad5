// A heap of 64-byte pages in device memory. It has the page map of src/heap/map.rs.
//
// One word describes 32 pages: a `used` bit for each in its low half, and an `end` mark in its high
// half. A run that spans words is claimed from its last word down, and released from its first up.
//
// Invariant: a used page without an end mark is followed by a used page of the same run. So a block's
// length can be read from its first page, and a page starts a block if the one before it is free or
// has an end mark.
#ifndef WAVEQUEUE_HEAP_HPP
#define WAVEQUEUE_HEAP_HPP

#include "group.hpp"

namespace wavequeue {

/// What `Heap::free` found. Anything but `ok` has changed nothing.
enum class Freed : u32 {
  ok,
  /// The page is free: a double free.
  not_in_use,
  /// The pointer is outside the heap, or inside a block.
  wild,
};

/// A handle to a heap, to pass to kernels by value. No call waits for another thread.
struct Heap {
  static constexpr u32 page = 64;

  /// `map_words(pages)` words, which are zeroes in an empty heap.
  u64* map;
  /// The first page.
  char* data;
  /// The number of pages: at least 1, and below 2^31.
  u64 pages;

  WAVEQUEUE_ANYWHERE static constexpr u64 map_words(u64 pages) { return (pages + span - 1) / span; }

  WAVEQUEUE_ANYWHERE u64 capacity() const { return pages * page; }
  /// A block's offset, which is how it travels through a queue or to the host.
  WAVEQUEUE_ANYWHERE u64 offset_of(const void* block) const { return u64(block) - u64(data); }
  WAVEQUEUE_ANYWHERE void* at(u64 offset) const { return data + offset; }

  /// At least `size` bytes and at least one page for the calling lane, or null if no run fits.
  WAVEQUEUE_DEVICE void* alloc(u64 size) const {
    u32 count = pages_for(size);
    return count ? block(reserve(count, count)) : nullptr;
  }

  /// A block for each member of `wave`, of the size that it asks for, with one reservation. Each is
  /// freed on its own. If no one run holds them all, each lane tries alone.
  WAVEQUEUE_DEVICE void* alloc(const Wave& wave, u64 size) const {
    u32 count = pages_for(size);
    bool uniform = wave.ballot(count == wave.broadcast(count)) == wave.mask();
    u64 below = u64(count) * wave.rank(), total = u64(count) * wave.size();
    if (!uniform) {
      below = total = 0;
      for (Mask rest = wave.mask(); rest; rest &= rest - 1) {
        if (platform::lowest_one(rest) == platform::lane_id()) below = total;
        total += platform::shuffle(wave.mask(), count, platform::lowest_one(rest));
      }
    }
    u64 start = elect(wave, [&]() -> u64 {
      return total && total <= pages ? reserve(u32(total), uniform ? count : u32(total)) : none;
    });
    if (start == none) return wave.size() > 1 ? alloc(size) : nullptr;
    // Passes the leader's acquire on to the other lanes.
    wave.sync();
    if (!uniform) {
      u64 last = start + below + count - 1;
      if (count) platform::fetch_or<Order::relaxed, Scope::device>(map + last / span, end_mark(last % span));
      // `free` accepts a block only once its neighbour below has an end mark.
      wave.sync();
    }
    return count ? block(u32(start + below)) : nullptr;
  }

  /// Frees a block, from any thread that the other users of the block have synchronised with. Null
  /// does nothing. A double free is found unless the page has since become the start of a block.
  WAVEQUEUE_DEVICE Freed free(void* block) const {
    if (!block) return Freed::ok;
    u64 offset = offset_of(block);
    if (offset >= capacity() || offset % page) return Freed::wild;
    u32 word = u32(offset / page) / span, bit = u32(offset / page) % span;
    u64 seen = read(word);
    if (!(seen >> bit & 1)) return Freed::not_in_use;
    if (offset) {
      u64 before = bit ? seen >> (bit - 1) : read(word - 1) >> (span - 1);
      if ((before & 1) && !(before & end_mark(0))) return Freed::wild;
    }
    for (;;) {
      u32 rest = ~0u << bit, ends = u32(seen >> span) & rest;
      // `ends ^ (ends - 1)` reaches the lowest end mark, or covers the word if there is none.
      if (!(release(word, rest & (ends ^ (ends - 1))) >> bit & 1)) return Freed::not_in_use;
      if (ends || ++word == map_words(pages)) return Freed::ok;
      seen = read(word);
      bit = 0;
    }
  }

 private:
  /// The pages that one word describes.
  static constexpr u32 span = 32;
  /// The most scans for one request, however fast the map changes.
  static constexpr u32 scans = 16;
  static constexpr u32 longest_short_run = (256 << 10) / page;
  static constexpr u32 none = ~0u;

  /// Zero for a size that could never fit.
  WAVEQUEUE_DEVICE u32 pages_for(u64 size) const {
    return size > capacity() ? 0 : size ? u32((size + page - 1) / page) : 1;
  }

  WAVEQUEUE_DEVICE void* block(u32 start) const { return start == none ? nullptr : at(u64(start) * page); }

  /// Claims `count` pages as blocks of `stride`, and returns the first. Gives `none` once two scans in
  /// a row have seen the same map.
  WAVEQUEUE_DEVICE u32 reserve(u32 count, u32 stride) const {
    u32 from = first_word(count);
    u64 before = 0;
    for (u32 pass = 0; pass < scans; ++pass) {
      u64 digest = 0;
      u32 start = scan(count, stride, from, digest);
      if (start != none || (pass && digest == before)) return start;
      before = digest;
    }
    return none;
  }

  /// Short runs start all over the map, so that waves do not meet. Long ones take the first fit, so
  /// that equal chunks pack.
  WAVEQUEUE_DEVICE u32 first_word(u32 count) const {
    if (count > pages / 128 || count > longest_short_run) return 0;
    u32 hash = (platform::workgroup_id() * 1024 + platform::thread_id()) * 0x9e3779b1u;
    hash = (hash ^ hash >> 15) * 0x85ebca6bu;
    return u32(hash * map_words(pages) >> 32);
  }

  /// One pass over the map, which goes on past its start while it follows a hole that began before it.
  WAVEQUEUE_DEVICE u32 scan(u32 count, u32 stride, u32 word, u64& digest) const {
    u32 words = u32(map_words(pages));
    // `hole` counts the free pages just below `word`.
    for (u32 steps = 0, hole = 0; steps < words || hole > (steps - words) * span;) {
      u64 seen = read(word);
      u32 used = u32(seen) | ~bits_of(0, u32(pages), word);
      digest = ((digest << 29 | digest >> 35) ^ used) * 0x9e3779b97f4a7c15ull;
      bool reaches = hole + platform::lowest_one(used | end_mark(0)) >= count;
      u32 inside = reaches ? 0 : starts_of(~used, count);
      if (reaches || inside) {
        u32 start = reaches ? word * span - hole : word * span + platform::lowest_one(inside);
        if (claim(start, count, stride, seen)) return start;
        hole = 0;
        continue;
      }
      hole = used ? leading_zeros(used) : hole + span;
      ++steps;
      if (++word == words) word = hole = 0;
    }
    return none;
  }

  /// Claims the run, whose last word probably holds `seen`, or else leaves it as it was.
  WAVEQUEUE_DEVICE bool claim(u32 start, u32 count, u32 stride, u64 seen) const {
    u32 end = start + count, last = (end - 1) / span;
    for (u32 word = last + 1; word-- > start / span; seen = 0) {
      u32 bits = bits_of(start, end, word);
      u64 taken = bits | u64(bits & marks_of(start, stride, word)) << span;
      for (;;) {
        if (seen & bits) {
          while (word++ < last) release(word, bits_of(start, end, word));
          return false;
        }
        // Acquire: pairs with the update in `release`, after the last owner's accesses.
        u64 old = platform::compare_exchange<Order::acquire, Scope::device>(map + word, seen, seen | taken);
        if (old == seen) break;
        seen = old;
      }
    }
    return true;
  }

  /// Frees the pages `bits` of `word`, and returns what the word held.
  WAVEQUEUE_DEVICE u64 release(u32 word, u32 bits) const {
    // Release: pairs with the exchange in `claim`.
    return platform::fetch_and<Order::release, Scope::device>(map + word, ~(bits | u64(bits) << span));
  }

  WAVEQUEUE_DEVICE u64 read(u32 word) const { return platform::load<Order::relaxed, Scope::device>(map + word); }

  WAVEQUEUE_DEVICE static u64 end_mark(u32 bit) { return u64(1) << (span + bit); }

  /// The pages from `start` up to `end` in one of their words.
  WAVEQUEUE_DEVICE static u32 bits_of(u32 start, u32 end, u32 word) {
    u32 first = word * span;
    return (start > first ? ~0u << (start - first) : ~0u) & (end - first < span ? ~(~0u << (end - first)) : ~0u);
  }

  /// The last pages in `word` of blocks of `stride` that go on from `start`.
  WAVEQUEUE_DEVICE static u32 marks_of(u32 start, u32 stride, u32 word) {
    u32 first = word * span;
    u32 bit = start >= first ? start - first + stride - 1 : stride - 1 - (first - start) % stride;
    u32 marks = bit < span ? 1u << bit : 0;
    for (u32 step = stride; step < span; step *= 2) marks |= marks << step;
    return marks;
  }

  /// The bits that start `count` consecutive ones.
  WAVEQUEUE_DEVICE static u32 starts_of(u32 ones, u32 count) {
    if (count > span) return 0;
    for (u32 known = 1; known < count;) {
      u32 step = known < count - known ? known : count - known;
      ones &= ones >> step;
      known += step;
    }
    return ones;
  }

  WAVEQUEUE_DEVICE static u32 leading_zeros(u32 bits) {
    for (u32 step = 1; step < span; step *= 2) bits |= bits >> step;
    return platform::count_ones(~bits);
  }
};

}  // namespace wavequeue

#endif
