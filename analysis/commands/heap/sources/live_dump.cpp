#include "commands/heap/sources/live_dump.h"

#include <fmt/core.h>

#include "base/budget/budget.h"
#include "commands/cli/shared_options.h"
#include "heap/dump_format/dump_reader.h"

namespace biopsy {
namespace {

constexpr Option kCollect{"gc", Option::Kind::kFlag, "",
                          "Ruby: collect the garbage first, in the copy"};
constexpr Option kInPlace{"in-place", Option::Kind::kFlag, "",
                          "make no copy: the process waits until its heap is taken"};
constexpr Option kSymbols = options::reworded(
    options::kUnstripped, "Crystal: take names from another build of the same source");

}  // namespace

std::vector<Option> live_dump_options(std::vector<Option> own) {
  own.insert(own.end(), {options::kPid, options::kCore, options::kExecutable, kSymbols, kCollect,
                         kInPlace, options::kMaxPause, options::kSkipCheck});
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

void check_heap_can_be_taken(const Runtime& runtime, const Target& target,
                             const DumpOptions& options) {
  if (runtime.read_heap == nullptr && !target.is_live()) {
    throw Error(fmt::format("cannot read the heap of {}: only a running {} can list its objects.",
                            target.name(), runtime.name),
                "Use -p PID on a live process. `fibers` does work on this core.");
  }
  if (options.in_place && !target.is_live()) {
    throw UsageError("--in-place is for a process: a core is read as it is.", "Leave it out.");
  }
  if (runtime.read_heap == nullptr && !options.symbols_file.empty()) {
    throw UsageError(fmt::format("--symbols is for Crystal: {} names its own types.", runtime.name),
                     "Leave it out.");
  }
}

TakenHeap take_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                    Monitor& monitor) try {
  const Runtime& runtime = detect_runtime(target);
  check_heap_can_be_taken(runtime, target, options);
  if (runtime.read_heap != nullptr) return runtime.read_heap(target, options, columns, monitor);
  ruby::DumpReader reader("the heap of " + target.name(), columns, monitor);
  const Duration pause = runtime.dump_heap(target, options, reader, monitor).pause;
  return {std::make_shared<Heap>(reader.finish()), pause};
} catch (const OverBudget& refusal) {  // all is freed, so a command may go on without the heap
  throw Unsafe(refusal.error().what(), refusal.error().next_step());
}

}  // namespace biopsy
