// Comes before each test kernel, after WORDS. An item's every word follows from its first.
#include <wavequeue/wavequeue.hpp>

using namespace wavequeue;

struct Item {
  u32 words[WORDS];

  __device__ static Item of(u32 id) {
    Item item;
    for (u32 word = 0; word < WORDS; ++word) item.words[word] = id + word * 0x9e3779b9 * (id | 1);
    return item;
  }
};

__device__ u32 thread_index() { return blockIdx.x * Workgroup().size() + Workgroup().rank(); }

// The groups of tests/gpu/main.rs's `By`, in its order. `body` gets a group and its items for each lane.
template <u32 N> struct Each { static constexpr u32 n = N; };
template <class Body> __device__ void by(u32 how, Wave whole, Body body) {
  if (how == 0) body(Lane(), Each<1>());
  if (how == 1) body(whole, Each<1>());
  if (how == 2) {
    // Two branches, which the compiler cannot merge, so each reserves apart from the other.
    if (threadIdx.x % 2) {
      body(Wave::active(), Each<1>());
    } else {
      __nanosleep(threadIdx.x);
      body(Wave::active(), Each<1>());
    }
  }
  if (how == 3) body(Workgroup(), Each<1>());
  if (how == 4) body(whole, Each<2>());
  if (how == 5) body(Workgroup(), Each<3>());
}

// Each thread sends its own items with `push(group, items)`, `rounds` times, and notes where they went.
template <class Push> __device__ void send_by(u32 how, u32 rounds, u64* position_of, Push push) {
  Wave whole = Wave::active();
  for (u32 round = 0; round < rounds; ++round) {
    by(how, whole, [&](auto group, auto each) {
      constexpr u32 N = decltype(each)::n;
      u32 first = (thread_index() * rounds + round) * N;
      Item items[N];
      for (u32 k = 0; k < N; ++k) items[k] = Item::of(first + k);
      Outcome outcome = push(group, items);
      for (u32 k = 0; k < outcome.count; ++k) position_of[first + k] = outcome.position - (N - 1 - k) * group.size();
    });
  }
}
