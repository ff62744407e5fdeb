#include "fibers/snapshot.h"

#include <algorithm>

namespace biopsy {

bool has_verdict(const FiberSnapshot& snapshot, Fiber::Stuck verdict) {
  return std::ranges::count(snapshot.fibers, verdict, &Fiber::stuck) > 0;
}

std::string_view name_of(Fiber::State state) {
  constexpr std::string_view kNames[] = {"running", "runnable", "waiting", "new", "unknown"};
  return kNames[static_cast<size_t>(state)];
}

std::string_view name_of(Wait::Kind kind) {
  constexpr std::string_view kNames[] = {"sleep",  "io",    "channel",   "select",
                                         "mutex",  "queue", "condition", "join",
                                         "resume", "gvl",   "native",    "other"};
  return kNames[static_cast<size_t>(kind)];
}

std::string_view name_of(Fiber::Stuck reason) {
  constexpr std::string_view kNames[] = {"",        "deadlock", "never-wakes", "blocks-gvl",
                                         "blocked", "spinning", "hogging"};
  return kNames[static_cast<size_t>(reason)];
}

}  // namespace biopsy
