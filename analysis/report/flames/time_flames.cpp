#include "report/flames/time_flames.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "profile/formats/units.h"
#include "profile/queries/filter.h"
#include "report/flames/profile_flame.h"
#include "report/profile/profile_text.h"

namespace biopsy {
namespace {

std::string unit_of(const Measure& measure) {
  if (measure.unit == kTime.unit) return "nanosecond";
  if (measure.unit == "bytes") return "byte";
  return counts_samples(measure) ? "sample" : "event";
}

FlameGraph blank_graph(const Recording& recording, std::string title, bool inverted) {
  const Measure& measure = recording.profile.measures()[0];
  const bool is_time = measure.unit == kTime.unit || !recording.mode.empty();
  FlameGraph graph{
      .title = std::move(title),
      .caption = {fmt::format("{} Width is {}; the order means nothing.",
                              inverted ? "The second row is the innermost functions, and below "
                                         "each box are its callers."
                                       : "Below each box is what it calls.",
                              is_time ? "time" : measure.name)},
      .unit = unit_of(measure)};
  if (recording.graph) {
    graph.caption.emplace_back(
        "The file has callers but no stacks, so the split of a function that has several is a "
        "guess.");
  }
  return graph;
}

// `strength` runs from -1 to 1.
std::string colour_of_change(double strength) {
  return fmt::format("hsl({},90%,{:.0f}%)", strength > 0 ? 4 : 215, 93 - 30 * std::abs(strength));
}

}  // namespace

FlameGraph flames_of(const Recording& recording, bool inverted) {
  const Profile profile = by_function(recording.profile, inverted);
  const Packages packages(profile);
  FlameGraph graph = blank_graph(recording, "Profile of " + recording.source, inverted);
  graph.caption.emplace_back("Each package has a colour. The standard library is grey.");
  graph.boxes = flame_boxes(profile, 0, [&](StackId stack, FlameGraph::Box& box) {
    const Frame& frame = profile.frame(profile.top_of(stack));
    const std::string package = inverted ? package_of(frame) : packages.of(stack);
    box.name = function_label(frame);
    box.id = short_file(frame);
    if (package == kStandardLibrary || package == kNativeCode) return;
    box.group = package;
    if (!package.empty() && package != kApplication && package != kCollection) {
      box.detail = "[" + package + "]";
    }
  });
  return graph;
}

FlameGraph flames_of_change(const Recording& before, const Recording& after,
                            const ProfileDiff& diff, bool inverted) {
  const Profile profile = by_function(after.profile, inverted);
  const std::vector<double> then = totals_before(by_function(before.profile, inverted), profile);
  std::vector<double> changes = profile.totals(0);
  double largest = 0;
  for (StackId stack = 1; stack < profile.stack_count(); ++stack) {
    changes[stack] = diff.change(then[stack], changes[stack]);
    largest = std::max(largest, std::abs(changes[stack]));
  }
  FlameGraph graph = blank_graph(after, "From " + before.source + " to " + after.source, inverted);
  graph.caption.emplace_back(
      "The boxes are the later profile's: red has grown, blue has shrunk. To see what is gone, "
      "swap the files.");
  // As a share of the later whole, whichever way they were compared.
  const double whole = diff.after * diff.scale_after;
  graph.boxes = flame_boxes(profile, 0, [&](StackId stack, FlameGraph::Box& box) {
    const Frame& frame = profile.frame(profile.top_of(stack));
    const double points = 100 * changes[stack] / whole;
    box.name = function_label(frame);
    box.id = short_file(frame);
    if (std::abs(points) < 0.05) return;
    box.detail = fmt::format("({:+.1f} points)", points);
    box.colour = colour_of_change(changes[stack] / largest);
  });
  return graph;
}

}  // namespace biopsy
