#include "profile/queries/diff.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "profile/formats/units.h"
#include "profile/rewrite.h"

namespace biopsy {
namespace {

using Row = ProfileDiff::Row;
using Rows = std::map<std::string, Row>;
using Side = ProfileDiff::Amounts Row::*;

void add(Rows& rows, const std::string& key, const Frame& frame, Side side, double self,
         double total) {
  Row& row = rows[key];
  row.frame = frame;
  (row.*side).self += self;
  (row.*side).total += total;
}

// Namesakes in two folders are one row. Where one calls the other, that time counts once.
CallGraph graph_by_identity(const Recording& recording) {
  if (recording.graph) return *recording.graph;
  const Profile& profile = recording.profile;
  std::map<std::string, FrameId> firsts;
  std::vector<FrameId> first_like;
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    first_like.push_back(firsts.try_emplace(identity_of(profile.frame(id)), id).first->second);
  }
  return call_graph_of(rewrite(profile, [&](std::vector<FrameId>& frames) {
    for (FrameId& frame : frames) frame = first_like[frame];
    return true;
  }));
}

// Gives the whole.
double add_side(const Recording& recording, Side side, Rows& functions, Rows& packages) {
  const CallGraph graph = graph_by_identity(recording);
  const double whole = graph.total();
  for (const CallGraph::Function& each : graph.functions) {
    add(functions, identity_of(each.frame), each.frame, side, each.self, each.total);
  }
  // A file without stacks does not say how much its namesakes overlap.
  for (auto& [key, row] : functions) (row.*side).total = std::min((row.*side).total, whole);
  for (const PackageShare& each : Packages(recording.profile).shares()) {
    add(packages, each.package, {.function = each.package}, side, each.self, each.total);
  }
  return whole;
}

bool amounts_compare(const Recording& before, const Recording& after) {
  const Measure& first = before.profile.measures()[0];
  const Measure& second = after.profile.measures()[0];
  if (first.unit != second.unit) return false;
  if (first.unit != kSampleCount.unit) return true;  // times and bytes do not depend on a rate
  if (first.name != second.name) return false;
  return !counts_samples(first) || !before.period || !after.period || before.period == after.period;
}

std::vector<Row> ranked(const Rows& rows, const ProfileDiff& diff) {
  std::vector<Row> list;
  for (const auto& [key, row] : rows) list.push_back(row);
  std::ranges::stable_sort(list, std::greater(), [&](const Row& row) {
    return std::pair(std::abs(diff.change(row.before.self, row.after.self)),
                     std::abs(diff.change(row.before.total, row.after.total)));
  });
  return list;
}

}  // namespace

std::string identity_of(const Frame& frame) {
  return join({frame.function, package_of(frame), std::string(base_name(frame.file))}, "\n");
}

ProfileDiff diff_profiles(const Recording& before, const Recording& after, Comparison comparison) {
  Rows functions;
  Rows packages;
  ProfileDiff diff{.before = add_side(before, &Row::before, functions, packages),
                   .after = add_side(after, &Row::after, functions, packages)};
  if (comparison == Comparison::kShares) {
    diff.scale_before = diff.before > 0 ? 100 / diff.before : 0;
    diff.scale_after = diff.after > 0 ? 100 / diff.after : 0;
  } else if (!amounts_compare(before, after)) {
    throw Error("the two profiles have different units or rates, so their amounts do not compare.",
                "Leave out --absolute, to compare their shares.");
  }
  diff.functions = ranked(functions, diff);
  diff.packages = ranked(packages, diff);
  return diff;
}

std::vector<double> totals_before(const Profile& before, const Profile& after) {
  Profile both({kSampleCount});
  const auto place = [&](const Profile& profile) {
    std::vector<FrameId> frames;
    for (FrameId id = 0; id < profile.frame_count(); ++id) {
      frames.push_back(both.intern({.function = identity_of(profile.frame(id))}));
    }
    std::vector<StackId> stacks(profile.stack_count());
    for (StackId stack = 1; stack < profile.stack_count(); ++stack) {
      stacks[stack] = both.extend(stacks[profile.caller_of(stack)], frames[profile.top_of(stack)]);
    }
    return stacks;
  };
  const std::vector<StackId> old_places = place(before);
  const std::vector<StackId> new_places = place(after);
  for (StackId stack = 0; stack < before.stack_count(); ++stack) {
    both.add(old_places[stack], 0, before.values(stack)[0]);
  }
  const std::vector<double> totals = both.totals(0);
  std::vector<double> result;
  for (const StackId stack : new_places) result.push_back(totals[stack]);
  return result;
}

}  // namespace biopsy
