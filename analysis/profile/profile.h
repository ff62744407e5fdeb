#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/duration.h"
#include "base/frame.h"

namespace biopsy {

using FrameId = uint32_t;
using StackId = uint32_t;
using OwnerId = uint32_t;

inline constexpr StackId kEmptyStack = 0;

// One of the things that a profile counts.
struct Measure {
  std::string name;  // "alloc_space"
  std::string unit;  // as pprof spells it: "count", "bytes" or "nanoseconds"
};

inline constexpr std::string_view kCpuActivity = "cpu";
inline constexpr std::string_view kDatabaseActivity = "database";
inline constexpr std::string_view kNetworkActivity = "network";
inline constexpr std::string_view kLockActivity = "lock";
inline constexpr std::string_view kGvlActivity = "gvl";
inline constexpr std::string_view kCollectorActivity = "gc";
inline constexpr std::string_view kOtherActivity = "other";
inline constexpr std::string_view kActivities[] = {
    kCpuActivity, kDatabaseActivity,  kNetworkActivity, kLockActivity,
    kGvlActivity, kCollectorActivity, kOtherActivity};

// Whose a sample is, as labels to show. Empty where unknown.
struct Owner {
  std::string process;
  std::string thread;
  std::string fiber;
  std::string request;   // the action or the job's class
  std::string activity;  // of that request: one of kActivities

  auto operator<=>(const Owner&) const = default;
};

// Weighted stacks, whatever the runtime. Stacks share their outer frames, so the memory taken
// depends on how many distinct ones there are, and not on how often each was seen.
class Profile {
 public:
  explicit Profile(std::vector<Measure> measures);

  const std::vector<Measure>& measures() const { return measures_; }

  // Frames that differ only in their address are one, unless nothing else is known of them.
  FrameId intern(Frame frame);
  const Frame& frame(FrameId id) const { return *frames_[id]; }
  FrameId frame_count() const { return static_cast<FrameId>(frames_.size()); }

  // The stack in which `caller` has called `callee`. Its id is higher than its caller's.
  StackId extend(StackId caller, FrameId callee);
  StackId stack_of(std::span<const FrameId> innermost_first);
  StackId stack_count() const { return static_cast<StackId>(stacks_.size()); }

  // Neither is for kEmptyStack.
  FrameId top_of(StackId stack) const { return stacks_[stack].top; }
  StackId caller_of(StackId stack) const { return stacks_[stack].caller; }

  // Innermost first.
  std::vector<FrameId> frames_of(StackId stack) const;

  // One for each measure. They are the stack's own, without those of the stacks that extend it,
  // and fractions where they are estimates.
  std::span<const double> values(StackId stack) const {
    return std::span(values_).subspan(stack * measures_.size(), measures_.size());
  }
  void add(StackId stack, size_t measure, double amount) {
    values_[stack * measures_.size() + measure] += amount;
  }
  void add(StackId stack, std::span<const double> amounts);

  OwnerId intern_owner(const Owner& owner);
  const Owner& owner(OwnerId id) const { return *owners_[id]; }
  OwnerId owner_count() const { return static_cast<OwnerId>(owners_.size()); }

  // Adds to the first measure, and notes whose that amount is.
  void add_owned(OwnerId owner, StackId stack, double amount);

  // Empty, or else all of the first measure.
  using Shares = std::map<std::pair<StackId, OwnerId>, double>;
  const Shares& shares() const { return shares_; }

  // The stacks that have a value other than zero.
  std::vector<StackId> weighted_stacks() const;

  // By stack: its own value and those of all that extend it.
  std::vector<double> totals(size_t measure) const;

  // Of the recording; zero if unknown.
  Duration duration{};

  // Frames and owners refer into the object.
  Profile(const Profile&) = delete;
  Profile(Profile&&) = default;
  Profile& operator=(Profile&&) = default;

 private:
  struct Stack {
    StackId caller = kEmptyStack;
    FrameId top = 0;
  };

  std::vector<Measure> measures_;
  std::map<Frame, FrameId> frame_ids_;
  std::vector<const Frame*> frames_;
  std::vector<Stack> stacks_{Stack()};
  std::unordered_map<uint64_t, StackId> stack_ids_;  // by caller and top
  std::vector<double> values_;
  std::map<Owner, OwnerId> owner_ids_;
  std::vector<const Owner*> owners_;
  Shares shares_;
};

// A value as the whole number that reports show.
uint64_t rounded(double value);

}  // namespace biopsy
