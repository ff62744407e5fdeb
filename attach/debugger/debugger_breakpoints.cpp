#include "attach/debugger/debugger_breakpoints.h"

#include <algorithm>
#include <tuple>

#include "attach/arch/machine.h"
#include "attach/procfs/proc.h"
#include "base/text.h"

namespace biopsy {

std::vector<Change> possible_breakpoints(Debugger& debugger, Whose whose) {
  std::vector<Change> found;
  const std::string listing = debugger.list_breakpoints();
  for (const std::string_view line : split(listing, '\n')) {
    if (whose == Whose::kDebuggers && !trim(line).starts_with('-')) continue;
    for (const std::string_view word : split(line, ' ')) {
      const auto at =
          word.starts_with("0x") ? parse_address(word.substr(0, word.find(','))) : std::nullopt;
      if (!at || std::ranges::count(found, *at, &Change::address) > 0) continue;
      std::string original(machine::breakpoint().size(), '\0');
      if (debugger.read_memory(*at, std::as_writable_bytes(std::span(original))) > 0) {
        found.push_back({*at, original, std::string(machine::breakpoint()), original});
      }
    }
  }
  return found;
}

LiftedBreakpoints::LiftedBreakpoints(Debugger& debugger, int pid, Whose whose)
    : pid_(pid), memory_(proc::open_memory(pid)) {
  for (Change& each : possible_breakpoints(debugger, whose)) {
    std::string present = each.original;
    proc::read_memory(pid, each.address, std::as_writable_bytes(std::span(present)));
    if (present != each.original && proc::write_memory(memory_, each.address, each.original)) {
      breakpoints_.push_back(std::move(each));
    }
  }
}

// Not once the debugger has let go, as it does when it is told to quit.
LiftedBreakpoints::~LiftedBreakpoints() {
  if (breakpoints_.empty() || proc::tracer_of(pid_) == 0) return;
  for (const Change& each : breakpoints_) {
    std::ignore = proc::write_memory(memory_, each.address, each.wanted);
  }
}

}  // namespace biopsy
