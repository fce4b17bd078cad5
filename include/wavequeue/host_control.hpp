// Control: what a host does to a queue or a pool in device memory, for programs built with nvcc or as HIP.
//
// The host cannot read-modify-write device memory, so each change is a small kernel that makes the calls that
// any kernel would. Invariant: while other kernels run, a copy writes nothing but a request to close or abort.
#ifndef WAVEQUEUE_HOST_CONTROL_HPP
#define WAVEQUEUE_HOST_CONTROL_HPP

#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
#define WAVEQUEUE_RUNTIME(name) cuda##name
#elif defined(__HIP__) && defined(HIP_INCLUDE_HIP_HIP_RUNTIME_H)
#define WAVEQUEUE_RUNTIME(name) hip##name
#endif

#if defined(WAVEQUEUE_RUNTIME)
#include <cstddef>
#include <stdexcept>
#include <string>
#include <type_traits>

#include "pool.hpp"
#include "seed.hpp"

namespace wavequeue {
namespace detail {

/// The threads of a seed's one workgroup.
constexpr u32 seed_threads = 256;

/// Pushes `count` items or none, and says which.
template <class Q, class T> __global__ void seed_queue(Q queue, const T* items, u32 count, Status* status) {
  if (Status why = Seed::push(queue, Workgroup(), items, count); why != Status::ok) *status = why;
}

template <class Q> __global__ void close_queue(Q queue) { queue.close(); }

template <class P> __global__ void fill_pool(P pool, u32 first, u32 count) {
  for (u32 buffer = first; buffer < first + count; ++buffer) pool.fill(buffer * pool.width);
}

/// A stream of its own, on which each step is waited for. The runtime's errors are thrown.
class Steps {
 public:
  using Stream = WAVEQUEUE_RUNTIME(Stream_t);

  explicit Steps(Stream after) {
    run([&] { return WAVEQUEUE_RUNTIME(StreamSynchronize)(after); });
    run([&] { return WAVEQUEUE_RUNTIME(StreamCreateWithFlags)(&stream_, WAVEQUEUE_RUNTIME(StreamNonBlocking)); });
  }
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps() { (void)WAVEQUEUE_RUNTIME(StreamDestroy)(stream_); }

  /// Loads a kernel now. Its first launch would otherwise wait for the very kernel that it is to serve.
  template <class Kernel> static void load(Kernel* kernel) {
    WAVEQUEUE_RUNTIME(FuncAttributes) attributes;
    run([&] { return WAVEQUEUE_RUNTIME(FuncGetAttributes)(&attributes, reinterpret_cast<const void*>(kernel)); });
  }

  /// Starts one workgroup, and does not wait for it.
  template <class... Parameters>
  void start(void (*kernel)(Parameters...), u32 threads, platform::Operand<Parameters>... arguments) const {
    void* pointers[] = {&arguments...};
    run([&] { return WAVEQUEUE_RUNTIME(LaunchKernel)(reinterpret_cast<const void*>(kernel), 1, threads, pointers, 0, stream_); });
  }

  void wait() const { run([&] { return WAVEQUEUE_RUNTIME(StreamSynchronize)(stream_); }); }

  void copy(void* to, const void* from, size_t bytes) const {
    run([&] { return WAVEQUEUE_RUNTIME(MemcpyAsync)(to, from, bytes, WAVEQUEUE_RUNTIME(MemcpyDefault), stream_); });
    wait();
  }

  template <class Word> Word read(const Word* word) const {
    Word value;
    copy(&value, word, sizeof value);
    return value;
  }

  /// Calls `use` with `bytes` of device memory. Neither getting nor freeing them waits for other kernels.
  template <class Use> auto with_memory(size_t bytes, Use use) const {
    struct Block {
      Stream stream;
      void* base;
      ~Block() {
        if (base) (void)relaxed([&] { return WAVEQUEUE_RUNTIME(FreeAsync)(base, stream); });
      }
    } block{stream_, nullptr};
    run([&] { return WAVEQUEUE_RUNTIME(MallocAsync)(&block.base, bytes, stream_); });
    return use(static_cast<char*>(block.base));
  }

 private:
  /// In the default mode, a wait or an allocation would invalidate another thread's graph capture.
  template <class Call> static WAVEQUEUE_RUNTIME(Error_t) relaxed(Call call) {
    auto mode = WAVEQUEUE_RUNTIME(StreamCaptureModeRelaxed);
    if (auto error = WAVEQUEUE_RUNTIME(ThreadExchangeStreamCaptureMode)(&mode)) return error;
    auto result = call();
    (void)WAVEQUEUE_RUNTIME(ThreadExchangeStreamCaptureMode)(&mode);
    return result;
  }

  template <class Call> static void run(Call call) {
    if (auto error = relaxed(call)) throw std::runtime_error(std::string("wavequeue: ") + WAVEQUEUE_RUNTIME(GetErrorString)(error));
  }

  Stream stream_ = nullptr;
};

}  // namespace detail

/// The host's calls on a Queue or a TryQueue, from one thread at a time. It does not own the queue's memory.
/// Every call is safe while kernels use the queue, and has taken effect when it returns.
template <class Handle> class Control {
 public:
  using Item = decltype(Handle().ring.slots->item);

  /// Waits for the stream on which the memory was `zeroed`, and loads two kernels. Make it before you launch a
  /// kernel that waits for the host.
  explicit Control(Handle queue, detail::Steps::Stream zeroed = nullptr) : queue_(queue), steps_(zeroed), closes_(zeroed) {
    detail::Steps::load(detail::seed_queue<Handle, Item>);
    detail::Steps::load(detail::close_queue<Handle>);
  }

  /// Pushes all `count` items. Otherwise it pushes none, and gives `full`, `too_wide`, `closed` or `aborted`.
  /// It runs one workgroup, and so waits while other kernels fill the GPU.
  Status seed(const Item* items, size_t count) const {
    if (count > queue_.capacity()) return Status::too_wide;
    if (count && !items) throw std::invalid_argument("wavequeue: the items to seed are null");
    size_t bytes = (count * sizeof(Item) + 3) / 4 * 4;
    return steps_.with_memory(bytes + sizeof(Status), [&](char* memory) {
      Status ok = Status::ok, *status = reinterpret_cast<Status*>(memory + bytes);
      if (count) steps_.copy(memory, items, count * sizeof(Item));
      steps_.copy(status, &ok, sizeof ok);
      steps_.start(detail::seed_queue<Handle, Item>, detail::seed_threads, queue_, reinterpret_cast<Item*>(memory), u32(count), status);
      steps_.wait();
      return steps_.read(status);
    });
  }

  /// Refuses later pushes and ends every wait, even while waiting kernels fill the GPU. Each accepted item
  /// can still be popped.
  void close() const { end(0); }
  /// Like close, but items that are still in the queue may be lost.
  void abort() const { end(1); }

  /// The number of items. It is an estimate while a kernel uses the queue.
  u32 len() const {
    u64 head = steps_.read(queue_.ring.head), tail = steps_.read(queue_.ring.tail);
    return queue_.ring.len_of(head, tail, steps_.read(queue_.ring.end));
  }

  /// Waits until its kernels have run, after which the memory may be zeroed or freed.
  ~Control() {
    try {
      closes_.wait();
    } catch (const std::runtime_error&) {
      // After a fault no kernel runs.
    }
  }

 private:
  /// Sets a half of the request, which any waiting lane carries out, and starts a kernel in case none waits.
  void end(u32 half) const {
    u32 one = 1;
    steps_.copy(reinterpret_cast<u32*>(queue_.ring.request) + half, &one, sizeof one);
    if (steps_.read(queue_.ring.end)) return;
    closes_.start(detail::close_queue<Handle>, 1, queue_);
    while (!steps_.read(queue_.ring.end)) {}
  }

  Handle queue_;
  /// A close's kernel has its own stream, since it may have to wait for room on the GPU.
  detail::Steps steps_, closes_;
};

/// The host's calls on a Pool, likewise.
template <class T, Scope S> class Control<Pool<T, S>> {
 public:
  /// For a pool that nothing has filled yet. It waits as a queue's does.
  explicit Control(Pool<T, S> pool, detail::Steps::Stream zeroed = nullptr) : pool_(pool), steps_(zeroed) {
    detail::Steps::load(detail::fill_pool<Pool<T, S>>);
  }

  /// Adds every buffer that is not in the pool yet, with its cells as they are.
  void fill() { add(pool_.capacity - filled_); }

  /// Adds a copy of the `width` cells at `buffer`, or gives `full`. The first has base 0, the second `width`,
  /// and so on. Both forms run one thread, and so wait while other kernels fill the GPU.
  Status fill(const T* buffer) {
    if (filled_ == pool_.capacity) return Status::full;
    if (!buffer) throw std::invalid_argument("wavequeue: the buffer to fill is null");
    steps_.copy(pool_.cells + size_t(filled_) * pool_.width, buffer, sizeof(T) * pool_.width);
    add(1);
    return Status::ok;
  }

  /// Ends every wait for a buffer, now and later, with Status::aborted. Leases stay valid.
  void abort() const {
    u64 one = 1;
    steps_.copy(&pool_.state->aborted, &one, sizeof one);
  }

  /// The number of buffers that are not leased. It is an estimate while a kernel uses the pool.
  u32 len() const {
    u64 claims = steps_.read(pool_.state->take);
    return pool_.len_of(claims, steps_.read(pool_.state->give));
  }

 private:
  void add(u32 count) {
    steps_.start(detail::fill_pool<Pool<T, S>>, 1, pool_, filled_, count);
    steps_.wait();
    filled_ += count;
  }

  Pool<T, S> pool_;
  detail::Steps steps_;
  u32 filled_ = 0;
};

}  // namespace wavequeue

#undef WAVEQUEUE_RUNTIME
#endif
#endif
