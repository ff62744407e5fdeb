#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/duration.h"
#include "base/frame.h"

namespace biopsy {

struct Stack {
  std::vector<Frame> frames;  // innermost first
  std::string error;          // why some or all frames are missing

  auto operator<=>(const Stack&) const = default;
};

struct Fiber {
  enum class State : uint8_t { kRunning, kRunnable, kWaiting, kNew, kUnknown };

  Address id;  // its object in the target, which the runtime's own `inspect` shows too
  std::optional<std::string> name;
  int thread = 0;  // the thread that is on its stack now, if any
  State state = State::kUnknown;
  std::optional<uint32_t> spawn_site;  // in FiberSnapshot::spawn_sites
  uint32_t stack = 0;                  // in FiberSnapshot::stacks
};

// Every fiber of one process at one instant. Fibers share their stacks and spawn sites, so 30,000
// of them in a few places take little room.
struct FiberSnapshot {
  std::string source;  // "process 4211"
  Duration pause{};
  std::vector<Fiber> fibers;
  std::vector<Stack> stacks;
  std::vector<Frame> spawn_sites;
  std::string standard_library;    // its folder, with the last slash; empty if unknown
  std::vector<std::string> notes;  // what is missing from the whole answer, and why

  const Stack& stack_of(const Fiber& fiber) const { return stacks[fiber.stack]; }
  const Frame* spawn_site_of(const Fiber& fiber) const {
    return fiber.spawn_site ? &spawn_sites[*fiber.spawn_site] : nullptr;
  }
};

// "running", as in JSON.
std::string_view name_of(Fiber::State state);

}  // namespace biopsy
