#include "report/flames/time_flames.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "profile/formats/units.h"
#include "profile/queries/call_graph.h"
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

// The full path of each function, with the line at which most of its time was seen.
class Places {
 public:
  explicit Places(const Profile& profile) {
    const std::vector<double> totals = profile.totals(0);
    std::vector<double> weights(profile.frame_count());
    for (StackId stack = 1; stack < profile.stack_count(); ++stack) {
      weights[profile.top_of(stack)] += totals[stack];
    }
    for (FrameId id = 0; id < profile.frame_count(); ++id) {
      auto& busiest = lines_[function_key(profile.frame(id))];
      if (profile.frame(id).line != 0)
        busiest = std::max(busiest, {weights[id], profile.frame(id).line});
    }
  }

  std::string of(const Frame& function) const {
    const uint32_t line = lines_.at(function_key(function)).second;
    return line == 0 ? function.file : fmt::format("{}:{}", function.file, line);
  }

 private:
  std::map<Frame, std::pair<double, uint32_t>> lines_;
};

// `strength` runs from -1 to 1.
std::string colour_of_change(double strength) {
  return fmt::format("hsl({},90%,{:.0f}%)", strength > 0 ? 4 : 215, 93 - 30 * std::abs(strength));
}

}  // namespace

FlameGraph flames_of(const Recording& recording, bool inverted) {
  const Profile profile = by_function(recording.profile, inverted);
  const Packages packages(profile);
  FlameGraph graph = blank_graph(recording, "Profile of " + recording.source, inverted);
  graph.grey = "standard library and native code";
  const Places places(recording.profile);
  graph.boxes = flame_boxes(profile, 0, [&](StackId stack, FlameGraph::Box& box) {
    const Frame& frame = profile.frame(profile.top_of(stack));
    const std::string package = inverted ? package_of(frame) : packages.of(stack);
    box.name = function_label(frame);
    box.id = short_file(frame);
    box.more = places.of(frame);
    if (package == kStandardLibrary || package == kNativeCode) return;
    box.group = package;
    if (!package.empty() && package != kApplication && package != kCollection) {
      box.detail = "[" + package + "]";
    }
  });
  return graph;
}

FlameGraph flames_of_change(const Recording& before, const Recording& after,
                            const ProfileDiff& diff, Comparison comparison, bool inverted) {
  const Profile profile = by_function(after.profile, inverted);
  const std::vector<double> then = totals_before(by_function(before.profile, inverted), profile);
  const std::vector<double> now = profile.totals(0);
  std::vector<double> changes = now;
  double largest = 0;
  for (StackId stack = 1; stack < profile.stack_count(); ++stack) {
    changes[stack] = diff.change(then[stack], changes[stack]);
    largest = std::max(largest, std::abs(changes[stack]));
  }
  FlameGraph graph = blank_graph(after, "From " + before.source + " to " + after.source, inverted);
  const bool by_shares = comparison == Comparison::kShares;
  graph.caption.push_back(fmt::format(
      "This compares {}. The boxes are the later profile's. To see what is gone, swap the files.",
      by_shares ? "shares of each profile's whole, not amounts" : "amounts, not shares"));
  graph.keys = {{"has grown", colour_of_change(1)}, {"has shrunk", colour_of_change(-1)}};
  graph.grey = "the same";
  const Places places(after.profile);
  const auto figure = [&](double amount, double of) {
    return by_shares ? format_share(amount, of) : format_amount(amount, profile.measures()[0]);
  };
  // As a share of the later whole, whichever way they were compared.
  const double whole = diff.after * diff.scale_after;
  graph.boxes = flame_boxes(profile, 0, [&](StackId stack, FlameGraph::Box& box) {
    const Frame& frame = profile.frame(profile.top_of(stack));
    const double points = 100 * changes[stack] / whole;
    box.name = function_label(frame);
    box.id = short_file(frame);
    const std::string both = fmt::format("from {} to {}", figure(then[stack], diff.before),
                                         figure(now[stack], diff.after));
    box.more = places.of(frame);
    if (std::abs(points) < 0.05) {
      box.more = both + (box.more.empty() ? "" : " · " + box.more);
      return;
    }
    box.detail = by_shares ? fmt::format("({:+.1f} points) {}", points, both) : both;
    box.colour = colour_of_change(changes[stack] / largest);
  });
  return graph;
}

}  // namespace biopsy
