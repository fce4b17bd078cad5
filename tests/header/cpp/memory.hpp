// Memory for one execution of a model, in which each address is declared an atomic or a plain cell.
#pragma once

#include <new>
#include <utility>
#include <wavequeue/tickets.hpp>

using namespace wavequeue;

extern "C" {
void model_declare_word(const void* word, u32 bytes);
void model_declare_cell(const void* cell);
/// Zeroes that last until the next execution starts.
void* model_memory(u64 bytes);
}

template <class T> T* declare(T* words, u32 count = 1) {
  for (u32 i = 0; i < count; ++i) model_declare_word(&words[i], sizeof(T));
  return words;
}

template <class T> T* pin(T* words, u32 count = 1) {
  for (u32 i = 0; i < count; ++i) platform::model_pin(&words[i]);
  return words;
}

template <class T> T* keep(T handle) { return new (model_memory(sizeof(T))) T(std::move(handle)); }

template <class T> void declare_cells(T* cells, u32 count) {
  for (u32 i = 0; i < count; ++i) model_declare_cell(&cells[i]);
}

inline u64* new_word() { return declare(static_cast<u64*>(model_memory(8))); }

/// Declares the counters of the `Tickets` whose claims lie there.
inline u64* declare_tickets(u64* claims) {
  detail::Tickets<Scope::device> tickets{claims};
  declare(tickets.drawn()), declare(tickets.firm()), declare(tickets.lined());
  return declare(claims);
}

inline u64* new_tickets() { return declare_tickets(static_cast<u64*>(model_memory(detail::tickets_bytes))); }
