#include <fmt/core.h>

#include "commands/cli/shared_options.h"
#include "commands/recording.h"
#include "commands/table.h"
#include "report/growth/track_report.h"
#include "runtime/abilities.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;

constexpr size_t kDefaultDepth = 5;

constexpr Option kEvery{"every", Kind::kFlag, "", "record every allocation: exact, and slow"};
constexpr Option kNative{"native", Kind::kFlag, "",
                         "track malloc and mmap; in Ruby it always does"};
constexpr Option kDepth{"depth", Kind::kNumber, "N",
                        "frames that tell stacks apart (5), and always as far as your code"};
constexpr Option kSkip{"skip", Kind::kNumber, "N", "leave out this many innermost frames"};
constexpr Option kMinBytes{"min-bytes", Kind::kBytes, "SIZE",
                           "leave out stacks that allocated less in all"};
constexpr Option kSort{"sort", Kind::kText, "KEY",
                       "live_bytes, live_allocations, bytes or allocations; also the flame "
                       "graph's width"};

Allocations::Amount order_named(std::string_view key) {
  if (key == "allocations") return Allocations::kCount;
  if (key == "bytes") return Allocations::kBytes;
  if (key == "live_allocations") return Allocations::kLiveCount;
  if (key == "live_bytes") return Allocations::kLiveBytes;
  throw UsageError(fmt::format("heap track: --sort does not know \"{}\".", key),
                   "Give it live_bytes, live_allocations, bytes or allocations.");
}

HeapTrackReport::View view_of(const Arguments& arguments) {
  const size_t skipped = arguments.number(kSkip).value_or(0);
  const std::optional<size_t> depth = arguments.number(kDepth);
  HeapTrackReport::View view{.of_rows = {skipped, depth.value_or(kDefaultDepth)},
                             .of_exports = {skipped, depth},
                             .least_bytes = arguments.bytes(kMinBytes).value_or(0),
                             .most_rows = arguments.number(options::kCount)};
  if (const auto key = arguments.text(kSort)) view.order = order_named(*key);
  return view;
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const HeapTrackReport::View view = view_of(arguments);
  const TrackOptions options{.duration = recording_duration(arguments),
                             .every = arguments.has(kEvery),
                             .native = arguments.has(kNative),
                             .symbols_file = arguments.text(options::kUnstripped).value_or("")};
  const std::unique_ptr<Target> target = invocation.open_target();
  if (!target->is_live()) throw UsageError("a core does not run, so it allocates nothing.");
  const auto& tracker = invocation.runtimes().detect(*target).require<AllocationTracker>(*target);
  const auto announce = [&] { invocation.announce_recording(*target, options.duration); };
  return std::make_unique<HeapTrackReport>(
      tracker.track_allocations(*target, options, announce, invocation.monitor()), view);
}

}  // namespace

Command heap_track_command() {
  return {.name = "heap track",
          .summary = "show which stacks allocate what survives",
          .details = R"(
Hooks an allocator for a while, takes the hooks out, and lists each stack's
allocations and bytes, and how many are still alive. In Crystal that is the
collector's. In Ruby, and with --native, it is malloc, new and mmap, with C
frames and the program's in one stack. It samples unless told --every. After --,
it starts a program and records from its start.

  biopsy heap track --native -p 4211 -d 30s -o alive.svg
  biopsy heap track --every -- ./importer data.csv)",
          .options = {options::kPid, options::kRecordFor, kNative, kEvery, kDepth, kSkip, kMinBytes,
                      kSort, options::kCount, options::kUnstripped, options::kMaxPause,
                      options::kSkipCheck},
          .instead_of_children = "Pick one with `heap leaks --children`, and name it with -p.",
          .exports = {Format::kSvg, Format::kHtml, Format::kFolded, Format::kPprof},
          .takes_program = true,
          .run = run};
}

}  // namespace biopsy
