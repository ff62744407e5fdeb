#pragma once

#include <cstdint>

// All that the toy language keeps in a process.
namespace toy {

struct Cell {
  char payload[4096]{};
};

struct Task {
  char name[16];
  char function[16];
  bool is_running;
};

struct State {
  Task tasks[2];
  const Cell* cells[4096];  // the one list, which only grows
  uint64_t cell_count;
};

// A page of the toy's own, so that no symbol is needed to find it.
inline constexpr uint64_t kStateAddress = 0x70790000000;

}  // namespace toy
