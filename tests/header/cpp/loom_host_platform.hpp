// The platform layer of the host's ends, on loom's atomics.
#pragma once

namespace wavequeue::platform {

extern "C" {
u64 model_host_load(const void* word, Order);
void model_host_store(void* word, u64 value, Order);
}

constexpr u64 least_capacity = 2;

template <Order O, class T> T host_load(const T* word) { return T(model_host_load(word, O)); }
template <Order O, class T> void host_store(T* word, Operand<T> value) { model_host_store(word, value, O); }

inline void host_found_nothing() { model_poll(); }

}  // namespace wavequeue::platform
