#include "fibers/snapshot.h"

namespace biopsy {

std::string_view name_of(Fiber::State state) {
  constexpr std::string_view kNames[] = {"running", "runnable", "waiting", "new", "unknown"};
  return kNames[static_cast<size_t>(state)];
}

}  // namespace biopsy
