#include "crystal/tracing/switch.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/numbers.h"
#include "base/text.h"
#include "crystal/tracing/extras.h"
#include "crystal/tracing/variables.h"

namespace biopsy::crystal {
namespace {

constexpr uint64_t kLeastMaxBytes = 1024;

struct Section {
  std::string_view name;
  uint32_t bit;
};
constexpr std::array<Section, 3> kSections{{{"sched", kSchedSection}, {"gc", 1}, {"evloop", 4}}};

uint32_t bits_of(const std::vector<std::string>& names) {
  uint32_t bits = 0;
  for (const std::string& name : names) {
    const auto* section = std::ranges::find(kSections, name, &Section::name);
    if (section == kSections.end()) {
      throw UsageError(fmt::format("Crystal has no tracing section \"{}\".", name),
                       "It has sched, gc and, in later releases, evloop.");
    }
    bits |= section->bit;
  }
  return bits != 0 ? bits : kSchedSection;
}

void add_run(const TraceRelay::Run& run, TracingStatus& status) {
  status.output = run.output;
  status.output_bytes = run.bytes;
  status.ends_in = run.ends_in;
  status.max_bytes = run.max_bytes;
  if (!run.remark.empty()) status.notes.push_back(run.remark);
  if (run.dropped_lines > 0) {
    status.notes.push_back(fmt::format("At least {} could not be written in time.",
                                       format_count(run.dropped_lines, "line")));
  }
  if (run.left_pipe) {
    status.notes.emplace_back(
        "The process still holds the idle pipe that the trace went through. It is closed as soon "
        "as no debugger holds the process, or else by the next `tracing off`.");
  }
}

// As the words in the target have it.
TracingStatus read_status(const Target& target, const TracingVariables& variables) {
  if (!variables.places) return {.why_not = variables.why_not};
  TracingStatus status{.available = true};
  const auto bits = target.read<uint32_t>(variables.places->sections);
  for (const Section& section : kSections) {
    if ((bits & section.bit) != 0) status.sections.emplace_back(section.name);
  }
  if (bits != 0) {
    status.output = target.describe_descriptor(target.read<int32_t>(variables.places->handle));
  }
  return status;
}

}  // namespace

TracingStatus tracing_status(Target& target, Monitor& /*monitor*/) {
  TracingStatus status = read_status(target, find_tracing_variables(target, Modules(target)));
  if (!status.available || !target.is_live()) return status;
  const auto run = relay_of(target)->current();
  if (run && run->is_on) {
    add_run(*run, status);
  } else if (run && !run->remark.empty()) {
    status.notes.push_back(run->remark);
  }
  return status;
}

TracingStatus tracing_on(Target& target, const TracingRequest& request, Monitor& monitor) {
  const uint32_t sections = bits_of(request.sections);
  if (request.max_bytes && *request.max_bytes < kLeastMaxBytes) {
    throw UsageError("a trace needs more room than that.", "Give --max-size 1k or more.");
  }
  const Modules modules(target);
  const TracingVariables variables = find_tracing_variables(target, modules);
  if (!variables.places) return read_status(target, variables);
  TraceRelay::Places places = *variables.places;
  places.mark_state = find_mark_state(target, modules);
  const TracingStatus before = read_status(target, variables);
  const auto relay = relay_of(target);
  monitor.check();
  relay->start({.places = places,
                .sections = sections,
                .to = request.to,
                .may_replace_file = request.may_replace_file,
                .lasts = request.lasts,
                .max_bytes = request.max_bytes});

  TracingStatus status = read_status(target, variables);
  if (const auto run = relay->current()) add_run(*run, status);
  if (!before.sections.empty()) {
    status.notes.push_back(fmt::format(
        "The process was tracing {} by itself. That is set aside, and comes back at the end.",
        join(before.sections, ",")));
  }
  status.pause = relay->pause();
  return status;
}

TracingStatus tracing_off(Target& target, Monitor& monitor) {
  const TracingVariables variables = find_tracing_variables(target, Modules(target));
  if (!variables.places) return read_status(target, variables);
  const auto relay = relay_of(target);
  Duration pause{};
  const auto run = relay->stop([&] { return spawn_site_lines(target, pause, monitor); });
  TracingStatus status = read_status(target, variables);
  if (run) add_run(*run, status);
  if (run && !status.sections.empty()) {
    status.notes.emplace_back(
        "The process traces as it did before, by its CRYSTAL_TRACE. Another `tracing off` ends "
        "that too.");
  } else if (!status.sections.empty()) {
    relay->silence(*variables.places);
    status.notes.push_back(fmt::format("The process had switched on {} itself, by CRYSTAL_TRACE.",
                                       join(std::exchange(status.sections, {}), ",")));
  }
  status.pause = relay->pause() + pause;
  return status;
}

}  // namespace biopsy::crystal
