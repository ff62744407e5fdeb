#include "commands/live_dump.h"

#include <fmt/core.h>

#include "commands/runtimes.h"
#include "commands/shared_options.h"

namespace biopsy {
namespace {

constexpr Option kCollect{"gc", Option::Kind::kFlag, "", "collect the garbage first, in the copy"};
constexpr Option kInPlace{"in-place", Option::Kind::kFlag, "",
                          "make no copy: the process itself dumps, and waits meanwhile"};

}  // namespace

std::vector<Option> live_dump_options(std::vector<Option> own) {
  own.insert(own.end(),
             {options::kPid, kCollect, kInPlace, options::kMaxPause, options::kSkipCheck});
  return own;
}

DumpOptions dump_options(const Arguments& arguments) {
  if (arguments.has(kInPlace) && arguments.has(options::kMaxPause)) {
    throw UsageError("--max-pause cannot limit --in-place, which lasts as long as the dump takes.",
                     "Leave out one of the two.");
  }
  return {.collect_first = arguments.has(kCollect), .in_place = arguments.has(kInPlace)};
}

void forbid_live_dump_options(const Arguments& arguments) {
  for (const Option& option : {kCollect, kInPlace}) {
    if (!arguments.has(option)) continue;
    throw UsageError(
        fmt::format("--{} is for a process, not for a heap already taken.", option.name),
        "Leave it out, or name a process with -p PID.");
  }
}

DumpResult dump_target(Target& target, const DumpOptions& options, Sink& out, Monitor& monitor) {
  const Runtime& runtime = detect_runtime(target);
  if (runtime.dump_heap == nullptr) throw unsupported(runtime, target, "read its heap");
  return runtime.dump_heap(target, options, out, monitor);
}

}  // namespace biopsy
