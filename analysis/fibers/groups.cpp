#include "fibers/groups.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace biopsy {
namespace {

// A compiler may copy one line of source to many addresses, and those should read as one place.
Frame as_shown(Frame frame) {
  if (frame.line != 0) frame.address = {};
  return frame;
}

Stack as_shown(Stack stack) {
  for (Frame& frame : stack.frames) frame = as_shown(std::move(frame));
  return stack;
}

// For each item, the index of the first that reads the same.
template <typename T>
std::vector<size_t> first_equals(const std::vector<T>& items) {
  std::map<T, size_t> seen;
  std::vector<size_t> firsts;
  for (const T& item : items) {
    firsts.push_back(seen.try_emplace(as_shown(item), firsts.size()).first->second);
  }
  return firsts;
}

bool has_user_code(const FiberSnapshot& snapshot, const Fiber& fiber) {
  const auto is_users = [](const Frame& frame) { return frame.origin == Frame::Origin::kUser; };
  const std::vector<Frame>& frames = snapshot.stack_of(fiber).frames;
  const Frame* site = snapshot.spawn_site_of(fiber);
  return (site != nullptr && is_users(*site)) ||
         std::any_of(frames.begin(), frames.end(), is_users);
}

}  // namespace

std::vector<FiberGroup> group_fibers(const FiberSnapshot& snapshot,
                                     const FiberSelection& selection) {
  const std::vector<size_t> stacks = first_equals(snapshot.stacks);
  const std::vector<size_t> sites = first_equals(snapshot.spawn_sites);
  std::map<std::tuple<size_t, size_t, int, Fiber::Stuck, bool>, size_t> group_of;
  std::vector<FiberGroup> groups;
  for (const Fiber& fiber : snapshot.fibers) {
    if (!selection.includes(fiber)) continue;
    const std::tuple key(
        stacks[fiber.stack], fiber.spawn_site ? sites[*fiber.spawn_site] : sites.size(),
        fiber.wait ? static_cast<int>(fiber.wait->kind) : -1, fiber.stuck, fiber.is_in_long_wait);
    const size_t group = group_of.try_emplace(key, groups.size()).first->second;
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(&fiber);
  }

  const auto rank = [&](const FiberGroup& group) {
    return std::tuple(!has_user_code(snapshot, *group[0]), group[0]->state);
  };
  std::stable_sort(groups.begin(), groups.end(), [&](const FiberGroup& a, const FiberGroup& b) {
    if (snapshot.has_crashed(*a[0]) != snapshot.has_crashed(*b[0]))
      return snapshot.has_crashed(*a[0]);
    const Fiber::Stuck first = a[0]->stuck;
    const Fiber::Stuck second = b[0]->stuck;
    if (first != second)
      return second == Fiber::Stuck::kNo || (first != Fiber::Stuck::kNo && first < second);
    if (a[0]->is_in_long_wait != b[0]->is_in_long_wait) return a[0]->is_in_long_wait;
    return a.size() != b.size() ? a.size() > b.size() : rank(a) < rank(b);
  });
  return groups;
}

}  // namespace biopsy
