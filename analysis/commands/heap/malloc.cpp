#include <fmt/core.h>

#include "base/numbers.h"
#include "commands/cli/shared_options.h"
#include "commands/cluster.h"
#include "commands/heap/sources/cluster_heaps.h"
#include "commands/table.h"
#include "malloc/read_malloc.h"
#include "report/memory/malloc_report.h"
#include "workflows/leaks/trim.h"

namespace biopsy {
namespace {

constexpr Option kNoCopy{"no-copy", Option::Kind::kFlag, "",
                         "only read, with no pause: no trim is tried"};
constexpr Option kEach = options::reworded(options::kChildren, "its descendants too, one by one");

// `examine` gives a report, and the row that stands for it in a cluster.
template <typename Examine>
std::unique_ptr<Report> on_each_process(Invocation& invocation, Examine examine) {
  if (!invocation.arguments().has(options::kChildren)) {
    return examine(*invocation.open_target()).first;
  }
  const auto row_of = [&](Target& target, int /*pid*/) {
    auto [report, row] = examine(target);
    row.in_full = report->document();
    row.write_json = detached_json(invocation, *report);
    return row;
  };
  return Cluster(invocation, row_of).report(nullptr);
}

std::unique_ptr<Report> run_malloc(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const native::MallocOptions options{!arguments.has(kNoCopy),
                                      arguments.text(options::kUnstripped).value_or("")};
  return on_each_process(invocation, [&](Target& target) {
    invocation.runtimes().detect(target);
    const MallocUse use = native::read_malloc(target, options, invocation.monitor());
    if (use.pause > Duration()) invocation.add_pause(use.pause);
    const auto [in_use, free] = use.total;
    return std::pair(
        std::make_unique<MallocReport>(use, arguments.number(options::kCount)),
        ProcessResult{.figure = static_cast<double>(in_use + free),
                      .in_brief = fmt::format("{} in use, {} free but resident",
                                              format_bytes(in_use), format_bytes(free)),
                      .is_alarming = is_fragmented(use)});
  });
}

std::unique_ptr<Report> run_trim(Invocation& invocation) {
  const std::string symbols_file = invocation.arguments().text(options::kUnstripped).value_or("");
  return on_each_process(invocation, [&](Target& target) {
    const Trim trim = trim_process(invocation, target, symbols_file);
    invocation.add_pause(trim.pause);
    auto report = std::make_unique<TrimReport>(trim);
    ProcessResult row{.in_brief = "gave back " + format_bytes(report->released_bytes())};
    return std::pair(std::move(report), std::move(row));
  });
}

}  // namespace

Command heap_malloc_command() {
  return {.name = "heap malloc",
          .summary = "tell malloc's memory in use from its fragmentation",
          .details = R"(
Counts what the process has from malloc, and what malloc keeps that is free but
still resident, by arena and size. It reads glibc, jemalloc and musl. It tries a
trim in a copy, to say what that would give back, and names the remedy.

  biopsy heap malloc -p 4211
  biopsy heap malloc --core core.4211)",
          .options = {options::kPid, options::kCore, options::kExecutable, options::kSysroot,
                      kNoCopy, options::kCount, options::kChildren, options::kUnstripped,
                      options::kMaxPause, options::kSkipCheck},
          .run = run_malloc};
}

Command heap_trim_command() {
  return {.name = "heap trim",
          .summary = "make malloc give its free memory back",
          .details = R"(
Has the process itself call malloc_trim, or jemalloc's purge, at a safe point.
That changes no data of the program's, and can put off a restart. It is refused
if it is expected to take longer than --max-pause.

  biopsy heap trim -p 4211
  biopsy heap trim -p 4200 --children)",
          .options = {options::kPid, kEach, options::kUnstripped, options::kMaxPause,
                      options::kSkipCheck},
          .run = run_trim};
}

}  // namespace biopsy
