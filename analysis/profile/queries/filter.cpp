#include "profile/queries/filter.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <set>

#include "base/text.h"
#include "profile/queries/focus.h"
#include "profile/rewrite.h"

namespace biopsy {
namespace {

using Split = ProfileFilter::Split;

std::string note_on_missing(const Profile& profile, const std::string& focus) {
  constexpr size_t kMostSuggestions = 5;
  const std::string method = focus.substr(focus.find_last_of("#.:") + 1);
  std::set<std::string> similar;
  for (FrameId id = 0; id < profile.frame_count() && similar.size() < kMostSuggestions; ++id) {
    const std::string& name = profile.frame(id).function;
    if (strcasestr(name.c_str(), method.c_str()) != nullptr) similar.insert(name);
  }
  return fmt::format(
      "Nothing was seen under {}.{}", focus,
      similar.empty() ? "" : " Similar: " + join({similar.begin(), similar.end()}, ", "));
}

}  // namespace

void narrow(Recording& recording, const ProfileFilter& filter) {
  if (filter.focus.empty() && !filter.without_collector) return;
  const Profile& profile = recording.profile;
  std::vector<bool> is_focus;
  std::vector<bool> is_collector;
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    is_focus.push_back(names_function(filter.focus, profile.frame(id).function));
    is_collector.push_back(profile.frame(id).function == kCollectorFrame.function);
  }
  Profile narrowed = rewrite(profile, [&](std::vector<FrameId>& frames) {
    const auto collects = [&](FrameId id) { return is_collector[id]; };
    if (filter.without_collector && std::ranges::any_of(frames, collects)) return false;
    if (filter.focus.empty()) return true;
    while (!frames.empty() && !is_focus[frames.back()]) frames.pop_back();
    return !frames.empty();
  });
  if (!filter.focus.empty() && narrowed.weighted_stacks().empty()) {
    recording.notes.push_back(note_on_missing(profile, filter.focus));
  }
  const double whole = profile.totals(0)[kEmptyStack];
  const double kept = narrowed.totals(0)[kEmptyStack];
  if (kept == whole && filter.focus.empty()) return;
  if (kept < whole) {
    recording.notes.push_back(
        fmt::format("This is {:.1f}% of the whole profile.", 100 * kept / whole));
    if (recording.samples) recording.samples = rounded(*recording.samples * kept / whole);
  }
  if (recording.graph) {
    recording.notes.emplace_back("The file has no stacks, so this part of it is an estimate.");
  }
  recording.graph.reset();
  recording.profile = std::move(narrowed);
}

std::string label_of(const Owner& owner, Split split) {
  const auto known = [](const std::string& label) { return label.empty() ? "unknown" : label; };
  if (split == Split::kProcess) return known(owner.process);
  if (split == Split::kRequest) return known(owner.request);
  return split == Split::kThread ? "thread " + known(owner.thread) : "fiber " + known(owner.fiber);
}

Profile under_owners(const Profile& profile, Split split) {
  Profile result = empty_like(profile);
  for (const auto& [key, amount] : profile.shares()) {
    std::vector<FrameId> frames = profile.frames_of(key.first);
    frames.push_back(result.intern({.function = label_of(profile.owner(key.second), split)}));
    result.add_owned(key.second, result.stack_of(frames), amount);
  }
  return result;
}

Profile only(const Profile& profile, const std::function<bool(StackId, const Owner&)>& keeps) {
  Profile result = empty_like(profile);
  const auto copy_of = [&](StackId stack) { return result.stack_of(profile.frames_of(stack)); };
  for (const auto& [key, amount] : profile.shares()) {
    if (keeps(key.first, profile.owner(key.second)))
      result.add_owned(key.second, copy_of(key.first), amount);
  }
  if (!profile.shares().empty()) return result;
  for (const StackId stack : profile.weighted_stacks()) {
    if (keeps(stack, {})) result.add(copy_of(stack), profile.values(stack));
  }
  return result;
}

Profile by_function(const Profile& profile, bool inverted) {
  Profile result = empty_like(profile);
  std::vector<FrameId> functions;
  for (FrameId id = 0; id < profile.frame_count(); ++id) {
    Frame function = function_key(profile.frame(id));
    function.origin = profile.frame(id).origin;
    functions.push_back(result.intern(std::move(function)));
  }
  return rewrite_into(std::move(result), profile, [&](std::vector<FrameId>& frames) {
    for (FrameId& frame : frames) frame = functions[frame];
    if (inverted) std::ranges::reverse(frames);
    return true;
  });
}

}  // namespace biopsy
