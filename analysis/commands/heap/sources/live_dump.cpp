#include "commands/heap/sources/live_dump.h"

#include <fmt/core.h>

#include "commands/cli/shared_options.h"

namespace biopsy {
namespace {

constexpr Option kCollect{"gc", Option::Kind::kFlag, "",
                          "Ruby: collect the garbage first, in the copy"};
constexpr Option kInPlace{"in-place", Option::Kind::kFlag, "",
                          "make no copy: the process waits until its heap is taken"};
constexpr Option kSymbols = options::reworded(
    options::kUnstripped, "an unstripped build, or for Crystal any of the same source");

}  // namespace

std::vector<Option> live_dump_options(std::vector<Option> own) {
  own.insert(own.end(), {options::kPid, options::kCore, options::kExecutable, options::kSysroot,
                         kSymbols, kCollect, kInPlace, options::kMaxPause, options::kSkipCheck});
  return own;
}

DumpOptions dump_options(const Arguments& arguments) {
  if (arguments.has(kInPlace) && arguments.has(options::kMaxPause)) {
    throw UsageError("--max-pause cannot limit --in-place, which lasts as long as the dump takes.",
                     "Leave out one of the two.");
  }
  return {.collect_first = arguments.has(kCollect),
          .in_place = arguments.has(kInPlace),
          .symbols_file = arguments.text(kSymbols).value_or("")};
}

void forbid_live_dump_options(const Arguments& arguments) {
  for (const Option& option : {kCollect, kInPlace, kSymbols}) {
    if (!arguments.has(option)) continue;
    throw UsageError(
        fmt::format("--{} is for a process, not for a heap already taken.", option.name),
        "Leave it out, or name a process with -p PID.");
  }
}

}  // namespace biopsy
