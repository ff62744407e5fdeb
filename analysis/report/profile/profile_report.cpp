#include "report/profile/profile_report.h"

#include <algorithm>

#include "profile/formats/units.h"
#include "profile/queries/focus.h"
#include "profile/rewrite.h"
#include "report/flames/time_flames.h"
#include "report/profile/profile_exports.h"
#include "report/render/rows.h"

namespace biopsy {
namespace {

using Function = CallGraph::Function;
using Split = ProfileFilter::Split;

std::optional<uint64_t> rounded(std::optional<double> amount) {
  return amount ? std::optional(biopsy::rounded(*amount)) : std::nullopt;
}

void write_name(JsonWriter& json, const Frame& frame) {
  json.field_or_null("function", frame.function).field_or_null("file", frame.file);
}

}  // namespace

ProfileReport::ProfileReport(Recording recording, View view)
    : recording_(std::move(recording)), view_(std::move(view)) {
  narrow(recording_, view_.filter);
  const std::optional<Profile> busy = without_idle_threads();
  const Profile& shown = busy ? *busy : recording_.profile;
  graph_ = busy ? call_graph_of(*busy) : call_graph_of(recording_);
  whole_ = graph_.total();
  packages_ = Packages(shown).shares();
  if (!recording_.graph) methods_ = application_methods(shown);
  if (recording_.graph && packages_.size() > 1) {
    recording_.notes.emplace_back("The file has no stacks, so the packages' shares are estimates.");
  }
  if (view_.filter.split != Split::kNone) split_into_groups(shown);
}

void ProfileReport::split_into_groups(const Profile& profile) {
  if (profile.shares().empty() && whole_ > 0) {
    recording_.notes.emplace_back(
        "This profile does not say whose its stacks are, so it is whole.");
  }
  std::map<std::string, Profile> parts;
  std::map<std::string, decltype(Group::split)> splits;
  for (const auto& [key, amount] : profile.shares()) {
    const std::string label = label_of(profile.owner(key.second), view_.filter.split);
    Profile& part = parts.try_emplace(label, std::vector{measure()}).first->second;
    std::vector<FrameId> frames = profile.frames_of(key.first);
    for (FrameId& frame : frames) frame = part.intern(profile.frame(frame));
    part.add(part.stack_of(frames), 0, amount);
    const auto* activity = std::find(std::begin(kActivities), std::end(kActivities) - 1,
                                     profile.owner(key.second).activity);
    splits[label][activity - std::begin(kActivities)] += amount;
  }
  for (const auto& [label, part] : parts) {
    groups_.push_back({label, call_graph_of(part), application_methods(part), splits[label]});
  }
  std::ranges::stable_sort(groups_, std::greater(),
                           [](const Group& group) { return group.graph.total(); });
}

bool ProfileReport::samples_are_measure() const {
  return counts_samples(measure());
}

std::optional<uint64_t> ProfileReport::samples() const {
  return samples_are_measure() ? biopsy::rounded(whole_) : recording_.samples;
}

const Function* ProfileReport::chosen_function() const {
  const Function* chosen = nullptr;
  for (const Function& function : graph_.functions) {
    if (!names_function(view_.function, function.frame.function)) continue;
    if (chosen == nullptr || function.total > chosen->total) chosen = &function;
  }
  return chosen;
}

std::vector<ProfileReport::Neighbour> ProfileReport::neighbours(const Function& function,
                                                                bool callers) const {
  std::vector<Neighbour> found;
  for (const CallGraph::Call& call : graph_.calls) {
    if (&graph_.functions[callers ? call.callee : call.caller] != &function) continue;
    found.push_back({&graph_.functions[callers ? call.caller : call.callee], &call});
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const Neighbour& each) { return each.call->total; });
  return found;
}

void ProfileReport::write_functions(JsonWriter& json, const CallGraph& graph) const {
  std::vector<const Function*> functions = rank_functions(graph, &Function::self);
  functions.resize(std::min(functions.size(), view_.most_rows.value_or(SIZE_MAX)));
  json.objects("functions", functions, [&](const Function* function) {
    write_name(json, function->frame);
    json.field("self", rounded(function->self)).field("total", rounded(function->total));
    json.field("calls", rounded(function->calls));
    json.field_or_null("package", package_of(function->frame));
  });
}

void ProfileReport::write_json(JsonWriter& json) const {
  const auto in_ms = [](std::optional<Duration> time) {
    return time && *time > Duration() ? std::optional(in_milliseconds(*time)) : std::nullopt;
  };
  json.field("method", recording_.method == Recording::Method::kExact ? "exact" : "samples");
  json.field_or_null("mode", recording_.mode).field("samples", samples());
  json.field("unit", measure().unit == kSampleCount.unit ? measure().name : measure().unit);
  json.field("total", rounded(whole_)).field("duration_ms", in_ms(recording_.profile.duration));
  json.field("period_ms", in_ms(recording_.period)).field("ticks", recording_.ticks);
  json.field("torn_samples", recording_.torn_samples);
  json.field("overhead_ms", in_ms(recording_.overhead));
  json.field("exit_status", recording_.exit_status).strings("notes", recording_.notes);
  json.field("idle", rounded(idle_)).field("idle_threads", idle_threads_);
  write_functions(json, graph_);
  json.objects("application", first(methods_, view_.most_rows.value_or(SIZE_MAX)),
               [&](const MethodShare& each) {
                 json.field("function", each.name).field_or_null("file", each.file);
                 json.field("own", rounded(each.own)).field("total", rounded(each.total));
               });
  json.objects("packages", packages_, [&](const PackageShare& share) {
    json.field("package", share.package);
    json.field("self", rounded(share.self)).field("total", rounded(share.total));
  });
  if (!recording_.call_durations.empty()) {
    json.key("call_durations_ms").array([&] {
      for (const Duration call : recording_.call_durations) json.value(in_milliseconds(call));
    });
  }
  if (view_.filter.split != Split::kNone) {
    json.objects("groups", groups_, [&](const Group& group) {
      json.field("name", group.label).field("total", rounded(group.graph.total()));
      write_functions(json, group.graph);
      if (view_.filter.split == Split::kRequest) write_request(json, group);
    });
  }
  if (view_.function.empty()) return;
  const Function* chosen = chosen_function();
  for (const bool callers : {true, false}) {
    const auto list = chosen != nullptr ? neighbours(*chosen, callers) : std::vector<Neighbour>();
    json.objects(callers ? "callers" : "callees", list, [&](const Neighbour& each) {
      write_name(json, each.function->frame);
      json.field("total", rounded(each.call->total)).field("calls", rounded(each.call->calls));
    });
  }
}

void ProfileReport::write_export(Format format, Sink& out) const {
  std::optional<Recording> split;
  // pprof and speedscope have their own ways to say whose a stack is.
  if (is_split() && format != Format::kPprof && format != Format::kSpeedscope) {
    split = recording_.with(under_owners(recording_.profile, view_.filter.split));
  }
  const Recording& recording = split ? *split : recording_;
  if (format == Format::kSvg || format == Format::kHtml) {
    return write_flame(flames_of(recording, view_.inverted), format, out);
  }
  write_profile(recording, format, out);
}

}  // namespace biopsy
