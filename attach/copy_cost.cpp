#include "attach/copy_cost.h"

#include <fmt/core.h>

#include "attach/headroom.h"
#include "attach/proc.h"
#include "base/numbers.h"

namespace biopsy {

using namespace std::chrono_literals;

// The rates are rounded up from bench/pause.py.
CopyCost estimate_copy(int pid, size_t mappings) {
  const proc::Fields status = proc::status(pid);
  const uint64_t table_kib = status.number("VmPTE").value_or(0);
  const uint64_t private_kib = status.number("RssAnon").value_or(0);
  const uint64_t threads = status.number("Threads").value_or(1);
  // The two share their pages until either writes to one, and a quarter is allowed for that.
  return {500us + table_kib * 15us + mappings * 4us + threads * 40us,
          (table_kib + private_kib / 4) * 1024 + kLeastFreeBytes};
}

void check_copy_cost(int pid, const CopyCost& cost, const Safeguards& safeguards) {
  safeguards.check_pause(cost.pause, fmt::format("copying process {}", pid));
  check_free_memory(pid, cost.bytes, fmt::format("a copy of process {}", pid), safeguards);
}

void check_free_memory(int pid, uint64_t bytes, const std::string& what,
                       const Safeguards& safeguards) {
  if (!safeguards.check_memory) return;
  const Headroom::Reading free = Headroom(pid).read();
  if (free.bytes >= bytes) return;
  throw Unsafe(fmt::format("{} may need {}, and only {} is free {}.", what, format_bytes(bytes),
                           format_bytes(free.bytes), free.where),
               "Free some memory or raise the limit, or take the risk with --skip-check memory.");
}

}  // namespace biopsy
