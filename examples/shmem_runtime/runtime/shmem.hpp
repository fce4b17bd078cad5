// What a kernel calls: OpenSHMEM's routines for 64-bit words, less their prefix `shmem_`.
//
// Each call takes a group, which is `Lane()` or a `Wave`. In `p`, `g` and `atomic_fetch_add`, each member
// has its own arguments. In the others, all pass the same ones and share the work. A symmetric address
// points into this PE's own `heap()`.
//
// Once the job has failed, every wait ends, and fetched values mean nothing. A loop asks `has_failed`.
#include <wavequeue/wavequeue.hpp>

using wavequeue::Lane;
using wavequeue::u32;
using wavequeue::u64;
using wavequeue::Wave;

/// As in command.rs.
struct Packed {
  enum Op : u64 { put_word, put, get, fetch_add, signal_set, signal_add, fence, arrive, fail, refuse };
  static constexpr u32 cell_shift = 4, pe_shift = 23, word_shift = 34;

  u64 head, value;
};

/// A kernel's first parameter, as in gpu.rs.
struct Runtime {
  wavequeue::StreamProducer<Packed> commands;
  /// Its cells are in host memory.
  wavequeue::Pool<u64> replies;
  /// A lease stands for a staging buffer. The leader's cell holds the position of its last command.
  wavequeue::Pool<u64> buffers;
  u64 *heap, *arrivals, *barriers, *latest, *reply_cells, *staging;
  u32 heap_words, buffer_words;
  int pe, pes;
};

enum class Signal { set, add };
enum class Cmp { eq, ne, gt, ge, lt, le };

__device__ u32 is_latest_watched;

class Shmem {
 public:
  /// Make one at the top of the kernel. The wave keeps its reply cells until it ends.
  __device__ explicit Shmem(const Runtime& runtime) : runtime_(runtime), reply_(runtime.replies.take(Wave::active())) {}

  __device__ int my_pe() const { return runtime_.pe; }
  __device__ int n_pes() const { return runtime_.pes; }
  __device__ u64* heap() const { return runtime_.heap; }

  /// Whether any member has found that the job has failed. Now and then it asks the host, for a loop that makes no other call.
  __device__ bool has_failed(Lane) {
    if (++questions_ % 1024 == 0) has_failed_ |= runtime_.commands.is_aborted();
    return has_failed_;
  }
  __device__ bool has_failed(Wave wave) { return wave.ballot(wave.is_leader() ? has_failed(Lane()) : has_failed_); }

  /// Writes a word. Like every put, it is sure to be there only after `quiet`.
  template <class Group> __device__ void p(Group group, u64* dest, u64 value, int pe) {
    note(runtime_.commands.push(group, pack(Packed::put_word, dest, 1, pe, value)).status);
  }

  template <class Group> __device__ u64 g(Group group, const u64* source, int pe) {
    return ask(group, pack(Packed::get, source, 1, pe, block(reply_.get(), 1), cell()));
  }

  /// Adds atomically, and returns what was there.
  template <class Group> __device__ u64 atomic_fetch_add(Group group, u64* dest, u64 value, int pe) {
    return ask(group, pack(Packed::fetch_add, dest, 1, pe, value, cell()));
  }

  /// Writes `count` words from any memory. It returns when `source` may be reused, which is once it is staged.
  template <class Group> __device__ void put(Group group, u64* dest, const u64* source, u64 count, int pe) {
    in_parts(group, dest, count, pe, [&](u64* buffer, u64 done, u32 len) {
      copy(group, buffer, source + done, len);
      return issue(group, pack(Packed::put, dest + done, len, pe, block(buffer, len)));
    });
  }

  /// Reads `count` words into any memory.
  template <class Group> __device__ void get(Group group, u64* dest, const u64* source, u64 count, int pe) {
    in_parts(group, source, count, pe, [&](u64* buffer, u64 done, u32 len) {
      u64 position = issue(group, pack(Packed::get, source + done, len, pe, block(buffer, len)));
      note(runtime_.commands.wait_handled(group, position));
      copy(group, dest + done, buffer, len);
      return position;
    });
  }

  /// Like `put`, but leave `source` alone until after `quiet`. If it is in the heap, the kernel copies nothing.
  template <class Group> __device__ void put_nbi(Group group, u64* dest, const u64* source, u64 count, int pe) {
    if (!is_symmetric(source, count, my_pe())) return put(group, dest, source, count, pe);
    issue(group, pack(Packed::put, dest, count, pe, block(source, count)));
  }

  /// Like `get`, but `dest` holds the words only after `quiet`. It must be in the heap, where the proxy reaches it.
  template <class Group> __device__ void get_nbi(Group group, u64* dest, const u64* source, u64 count, int pe) {
    bool is_reached = is_symmetric(dest, count, my_pe());
    issue(group, is_reached ? pack(Packed::get, source, count, pe, block(dest, count)) : refuse(dest, my_pe()));
  }

  /// A put, and then an atomic update of `signal` on the same PE. Whoever sees the signal sees the words.
  template <class Group>
  __device__ void put_signal(Group group, u64* dest, const u64* source, u64 count, u64* signal, u64 value, Signal op, int pe) {
    put(group, dest, source, count, pe);
    issue(group, pack(op == Signal::set ? Packed::signal_set : Packed::signal_add, signal, 1, pe, value));
  }

  /// The same, with `put_nbi`.
  template <class Group>
  __device__ void put_signal_nbi(Group group, u64* dest, const u64* source, u64 count, u64* signal, u64 value, Signal op, int pe) {
    put_nbi(group, dest, source, count, pe);
    issue(group, pack(op == Signal::set ? Packed::signal_set : Packed::signal_add, signal, 1, pe, value));
  }

  /// Waits until this PE's own `signal` compares as asked with `value`, and returns what it then held.
  template <class Group> __device__ u64 signal_wait_until(Group group, u64* signal, Cmp cmp, u64 value) {
    u64 seen = 0;
    for (u32 round = 1; group.is_leader() && !has_failed_; ++round) {
      // Acquire: pairs with the transport's update for a `Command::Signal`.
      seen = __nv_atomic_load_n(signal, __NV_ATOMIC_ACQUIRE, __NV_THREAD_SCOPE_SYSTEM);
      if (holds(seen, cmp, value)) break;
      // Each look crosses the bus, which commands and replies need too.
      __nanosleep(min(round * 100, 10000u));
      if (round % 64 == 0) has_failed_ = runtime_.commands.is_aborted();
    }
    group.sync();
    return group.broadcast(seen);
  }

  /// This group's earlier puts reach each PE before its later ones.
  template <class Group> __device__ void fence(Group group) { issue(group, {Packed::fence, 0}); }

  /// Waits until all that this PE has issued is complete.
  template <class Group> __device__ void quiet(Group group) { note(runtime_.commands.quiet(group)); }

  /// One group of each PE calls it. It waits until all have, and all that they issued before is complete.
  template <class Group> __device__ void barrier_all(Group group) {
    quiet(group);
    u64 barriers = group.is_leader() ? ++*runtime_.barriers : 0;
    for (u64 pe = 0; pe < n_pes(); ++pe) issue(group, {Packed::arrive | pe << Packed::pe_shift, 1});
    signal_wait_until(group, runtime_.arrivals, Cmp::ge, barriers * n_pes());
  }

 private:
  __device__ void note(wavequeue::Status status) { has_failed_ |= status != wavequeue::Status::ok; }

  /// An address below the heap gives a huge index.
  __device__ u64 index(const u64* word) const { return (wavequeue::i64(word) - wavequeue::i64(heap())) >> 3; }
  __device__ u64 cell() const { return reply_.get() - runtime_.reply_cells; }
  __device__ u64 block(const u64* local, u64 len) const { return index(local) << 32 | len; }

  __device__ bool is_symmetric(const u64* first, u64 len, int pe) const {
    return u32(pe) < u32(n_pes()) && index(first) <= runtime_.heap_words && len <= runtime_.heap_words - index(first);
  }

  __device__ Packed pack(Packed::Op op, const u64* far, u64 len, int pe, u64 value, u64 cell = 0) {
    if (!is_symmetric(far, len, pe)) return refuse(far, pe);
    return {op | cell << Packed::cell_shift | u64(pe) << Packed::pe_shift | index(far) << Packed::word_shift, value};
  }

  /// The command that ends the job, and names the first word of a block that is not in a heap.
  __device__ Packed refuse(const u64* first, int pe) {
    has_failed_ = true;
    return {Packed::refuse | u64(u32(pe)) << Packed::cell_shift, is_symmetric(first, 0, pe) ? runtime_.heap_words : index(first)};
  }

  /// Pushes one command for the whole group, after all that its members wrote. The leader gets its position.
  template <class Group> __device__ u64 issue(Group group, Packed command) {
    wavequeue::Outcome sent{};
    group.sync();
    if (group.is_leader()) sent = runtime_.commands.push(Lane(), command);
    group.sync();
    note(sent.status);
    return sent.position;
  }

  /// Pushes a command for each member, and returns what lands in its cell.
  template <class Group> __device__ u64 ask(Group group, Packed command) {
    wavequeue::Outcome sent = runtime_.commands.push(group, command);
    if (u64 reply; sent && group.size() == 1 && catch_latest(sent.position, reply)) return reply;
    // The leader's command is the group's first.
    note(sent ? runtime_.commands.wait_handled(group, sent.position + group.size() - 1) : sent.status);
    return *reply_;
  }

  /// Looks a few times for the reply to `position` where stream.rs repeats the latest. That saves a trip over the bus.
  __device__ bool catch_latest(u64 position, u64& reply) const {
    // Reads of one address queue up on the bus, so only one lane looks at a time.
    if (atomicExch(&is_latest_watched, 1)) return false;
    u32 stamp = u32(position) | 1u << 31;
    bool has_come = false;
    for (u32 look = 0; look < 4 && !has_come; ++look) {
      u64 low, high;
      asm volatile("ld.relaxed.sys.global.v2.b64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(runtime_.latest));
      has_come = low >> 32 == stamp && high >> 32 == stamp;
      reply = u32(low) | high << 32;
    }
    atomicExch(&is_latest_watched, 0);
    return has_come;
  }

  /// Calls `move(buffer, done, len)` with a staging buffer for each part of a block. It gives its command's position.
  template <class Group, class Move> __device__ void in_parts(Group group, const u64* far, u64 count, int pe, Move move) {
    if (!is_symmetric(far, count, pe)) return void(issue(group, refuse(far, pe)));
    for (u64 done = 0; done < count; done += runtime_.buffer_words) {
      // The pool lends the buffer that has been back longest, so its last command is seldom still in flight.
      auto last = runtime_.buffers.take(group);
      wavequeue::Status status = runtime_.commands.wait_handled(group, *last);
      if (status != wavequeue::Status::ok) return note(status);
      u64* buffer = runtime_.staging + u64(last.base() / warpSize) * runtime_.buffer_words;
      *last = move(buffer, done, u32(min(count - done, u64(runtime_.buffer_words))));
    }
    group.sync();
  }

  template <class Group> __device__ static void copy(Group group, u64* __restrict__ to, const u64* from, u32 len) {
#pragma unroll 4
    for (u32 word = group.rank(); word < len; word += group.size()) to[word] = from[word];
  }

  __device__ static bool holds(u64 seen, Cmp cmp, u64 value) {
    if (seen == value) return cmp == Cmp::eq || cmp == Cmp::ge || cmp == Cmp::le;
    return cmp == Cmp::ne || (seen > value ? cmp == Cmp::gt || cmp == Cmp::ge : cmp == Cmp::lt || cmp == Cmp::le);
  }

  const Runtime& runtime_;
  wavequeue::Lease<u64> reply_;
  u32 questions_ = 0;
  bool has_failed_ = false;
};
