#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "commands/cli/shared_options.h"
#include "commands/cluster.h"
#include "commands/heap/sources/write_dump.h"
#include "commands/table.h"
#include "report/tracing/tracing_report.h"
#include "runtime/tracing_switch.h"

namespace biopsy {
namespace {

using Kind = Option::Kind;
using Occasion = TracingReport::Occasion;

constexpr Option kTo{"to", Kind::kText, "FILE", "Crystal: write the trace here"};
constexpr Option kFor{"for", Kind::kDuration, "TIME", "switch off unattended after this long",
                      "-d,--duration"};
constexpr Option kMaxSize{"max-size", Kind::kBytes, "SIZE",
                          "switch off once the trace, or Ruby's memory, has grown this much"};
constexpr Option kChildren = options::reworded(options::kChildren, "its descendants too");
constexpr Option kDump{"dump", Kind::kText, "FILE", "save a heap dump first, with the sites"};

const TracingSwitch& switch_of(const Invocation& invocation, const Target& target) {
  return invocation.runtimes().detect(target).require<TracingSwitch>(target);
}

TracingRequest request_of(const Arguments& arguments) {
  TracingRequest request{.may_replace_file = arguments.has(options::kForce),
                         .lasts = arguments.duration(kFor),
                         .max_bytes = arguments.bytes(kMaxSize)};
  for (const std::string& operand : arguments.operands()) {
    for (const std::string_view name : split(operand, ',')) {
      request.sections.emplace_back(trim(name));
    }
  }
  if (const auto path = arguments.text(kTo)) {
    if (path->empty() || *path == "-") throw UsageError("tracing on: --to needs a file's name.");
    request.to = std::filesystem::absolute(*path).lexically_normal();
  }
  if (request.lasts == Duration() || request.max_bytes == 0) {
    throw UsageError("tracing on: a limit of zero would end it at once.", "Leave the limit out.");
  }
  return request;
}

using Act = std::function<std::unique_ptr<Report>(Target&, TracingReport::Subject)>;

std::unique_ptr<Report> on_each_process(Invocation& invocation, const char* done, const Act& act) {
  const Arguments& arguments = invocation.arguments();
  if (!arguments.has(options::kChildren)) {
    const std::unique_ptr<Target> target = invocation.open_target();
    const std::optional<std::string> pid = arguments.text(options::kPid);
    return act(*target, {target->name(), pid ? " -p " + *pid : ""});
  }
  forbid_with_children(arguments, {kTo, kDump});
  std::vector<std::string> finished;
  const auto examine = [&](Target& target, int pid) {
    const std::shared_ptr<Report> report = act(target, {target.name(), fmt::format(" -p {}", pid)});
    finished.push_back(std::to_string(pid));
    return ProcessResult{.in_brief = done,
                         .in_full = report->document(),
                         .is_always_shown = true,
                         .write_json = [report](JsonWriter& json) { report->write_json(json); }};
  };
  try {
    return Cluster(invocation, examine).report(nullptr);
  } catch (const Cancelled&) {
    if (!finished.empty()) {
      invocation.monitor().warn(
          fmt::format("these processes were done before Ctrl-C: {}.", join(finished, ", ")));
    }
    throw;
  }
}

std::unique_ptr<Report> switch_on(Invocation& invocation) {
  const TracingRequest request = request_of(invocation.arguments());
  return on_each_process(invocation, "switched on", [&](Target& target, auto subject) {
    TracingStatus status =
        switch_of(invocation, target).tracing_on(target, request, invocation.monitor());
    if (!status.available) {
      throw Error(fmt::format("there is no tracing to switch on in {}.", target.name()),
                  status.why_not);
    }
    return std::make_unique<TracingReport>(Occasion::kOn, std::move(subject), std::move(status));
  });
}

std::unique_ptr<Report> switch_off(Invocation& invocation) {
  return on_each_process(invocation, "off", [&](Target& target, auto subject) {
    const TracingSwitch& tracing = switch_of(invocation, target);
    // If the dump fails tracing stays on, since `off` would clear the sites for good.
    std::optional<WrittenDump> dump;
    if (const auto path = invocation.arguments().text(kDump)) {
      if (tracing.tracing_status(target, invocation.monitor()).sections.empty()) {
        invocation.monitor().warn("tracing is off already, so the dump has no allocation sites.");
      }
      dump = write_dump(invocation, target, {}, *path);
    }
    return std::make_unique<TracingReport>(Occasion::kOff, std::move(subject),
                                           tracing.tracing_off(target, invocation.monitor()), dump);
  });
}

std::unique_ptr<Report> show_status(Invocation& invocation) {
  return on_each_process(invocation, "see below", [&](Target& target, auto subject) {
    return std::make_unique<TracingReport>(
        Occasion::kStatus, std::move(subject),
        switch_of(invocation, target).tracing_status(target, invocation.monitor()));
  });
}

}  // namespace

Command tracing_on_command() {
  return {.name = "tracing on",
          .operands = "[SECTIONS]",
          .most_operands = 3,
          .summary = "switch the runtime's own tracing on in a running process",
          .details = R"(
For Crystal built with -Dtracing, SECTIONS is a list such as sched,gc, and the
trace goes to CRYSTAL_TRACE_FILE or to --to. For Ruby it is alloc, and later
dumps carry each new object's file, line and generation. Tracing slows the
program, and stays on until `tracing off`, --for or --max-size.

  biopsy tracing on sched -p 4211 --to /tmp/trace.log --for 5m
  biopsy tracing on alloc -p 4212 --for 10m)",
          .options = {options::kPid, kChildren, kTo, kFor, kMaxSize, options::kMaxPause,
                      options::kSkipCheck},
          .run = switch_on};
}

Command tracing_off_command() {
  return {.name = "tracing off",
          .summary = "switch it off again",
          .details = R"(
Puts back what `tracing on` changed. For Ruby it also clears the allocation
sites, which would go stale, so give --dump to keep them.

  biopsy tracing off -p 4212 --dump /tmp/heap.json)",
          .options = {options::kPid, kChildren, kDump, options::kMaxPause, options::kSkipCheck},
          .is_exempt = [](const Arguments& arguments) { return !arguments.has(kDump); },
          .run = switch_off};
}

Command tracing_status_command() {
  return {.name = "tracing status",
          .summary = "say whether a process has tracing, and what is on",
          .details = R"(
Changes nothing. A build without tracing is an answer, and not a failure.

  biopsy tracing status -p 4211)",
          .options = {options::kPid, kChildren, options::kMaxPause, options::kSkipCheck},
          .is_exempt = [](const Arguments& /*arguments*/) { return true; },
          .run = show_status};
}

}  // namespace biopsy
