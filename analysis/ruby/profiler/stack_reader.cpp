#include "ruby/profiler/stack_reader.h"

#include <algorithm>

#include "ruby/vm/frame_flags.h"

namespace biopsy::ruby {
namespace {

using std::chrono::milliseconds;

constexpr int kMostAttempts = 8;
constexpr int kMostRefinements = 2;

// More than this cannot have returned during one copy, unless we were descheduled in it.
constexpr size_t kMostFramesWithoutProof = 12;

// A block is passed as a tagged pointer to a receiver, an environment and code.
constexpr uint64_t kBlockTagMask = 3;
constexpr uint64_t kRubyBlockTag = 1;
constexpr uint64_t kCBlockTag = 3;
constexpr uint64_t kEnvironmentInBlock = 8;

}  // namespace

// An incremental collection frees objects long after it was counted, so epochs also end by time.
StackReader::StackReader(const Memory& memory, const Interpreter& ruby, const VmRoots& roots,
                         Address collection_count, Profile& profile)
    : at_(roots.layout),
      profile_(profile),
      longest_epoch_(milliseconds(collection_count ? 200 : 2)),
      copy_(memory, at_, collection_count),
      scopes_(memory, at_, copy_),
      places_(memory, ruby, roots, profile) {}

// To drop what changes quickly, or to replace it with whatever stands still next, would favour slow
// code. So the first proven stack is kept, and a later one counts only if it adds callees to that.
std::optional<StackReader::Reading> StackReader::read(Address context, Address thread,
                                                      Trail& trail) {
  std::optional<Reading> best;
  for (int attempt = 0; attempt < kMostAttempts && !best; ++attempt) {
    best = read_once(context, thread, trail);
  }
  for (int attempt = 0; attempt < kMostRefinements && best && !best->is_whole; ++attempt) {
    const std::optional<Reading> next = read_once(context, thread, trail);
    if (next && extends(next->stack, best->stack)) best = next;
  }
  return best;
}

bool StackReader::extends(StackId stack, StackId outer) const {
  while (stack > outer) stack = profile_.caller_of(stack);
  return stack == outer;
}

void StackReader::follow_collector() {
  const auto now = Clock::now();
  if (copy_.collections() == collections_ && now - epoch_start_ < longest_epoch_) return;
  collections_ = copy_.collections();
  epoch_start_ = now;
  ++epoch_;
  scopes_.start_epoch();
  places_.start_epoch();
}

std::optional<StackReader::Reading> StackReader::read_once(Address context, Address thread,
                                                           Trail& trail) {
  if (!copy_.take(context, thread, trail.extent)) return std::nullopt;
  follow_collector();
  const size_t depth = copy_.depth();
  std::vector<Step>& steps = trail.steps;
  if (trail.epoch != epoch_) steps.clear();
  trail.epoch = epoch_;

  size_t kept = 0;
  for (; kept + 1 < std::min(steps.size(), depth); ++kept) {
    const Step& step = steps[kept];
    if (copy_.frame(kept) != step.frame || !copy_.stood_still(kept) ||
        copy_.word(step.frame.environment - 16) != step.entry) {
      break;
    }
  }
  // The last of those is read again for its block, which may be another by now.
  steps.resize(kept == 0 ? 0 : kept - 1);

  for (bool is_still = true; steps.size() < depth;) {
    const size_t index = steps.size();
    is_still = is_still && copy_.stayed(index) && (index == 0 || copy_.stood_still(index - 1));
    const auto step = step_into(index, steps.empty() ? Step() : steps.back(), is_still);
    if (!step) {
      scopes_.distrust_last();
      break;
    }
    steps.push_back(*step);
  }
  if (steps.size() == depth && depth > 0 && positions_are_exact_ && !copy_.stood_still(depth - 1)) {
    add_latest_calls(steps);
  }
  const Reading reading{.stack = steps.empty() ? kEmptyStack : steps.back().stack,
                        .is_whole = steps.size() >= depth};
  if (!reading.is_whole &&
      (reading.stack == kEmptyStack || depth - steps.size() > kMostFramesWithoutProof)) {
    return std::nullopt;
  }
  return reading;
}

// The depth is a moment older than the frames. Where it is too great, the proof cuts it short, so
// to leave it where it is too small would take the time of short calls from them.
void StackReader::add_latest_calls(std::vector<Step>& steps) {
  while (steps.size() < copy_.frames_copied()) {
    Step caller = steps.back();
    caller.block = 0;  // a block's frame looks the same between two yields
    const auto step = step_into(steps.size(), caller, false);
    if (!step) return;
    steps.push_back(*step);
  }
}

std::optional<StackReader::Step> StackReader::step_into(size_t index, const Step& caller,
                                                        bool is_still) try {
  const ControlFrame frame = copy_.frame(index);
  const std::optional<Scopes::Scope> scope = prove(frame, caller, is_still);
  if (!scope) return std::nullopt;
  Step step{.frame = frame,
            .entry = copy_.word(frame.environment - 16),
            .block = scope->block,
            .stack = caller.stack};

  if ((scope->flags & kFrameKindMask) == kCFunctionFrame) {
    step.place = places_.at({.method = scope->method.entry});
  } else {
    // Of frames with no position, only the innermost is real: compiled code has yet to save it.
    const bool is_placeholder = !frame.pc && index + 1 < copy_.depth();
    if (!frame.iseq || (scope->flags & kIsCFrame) != 0 || is_placeholder) return step;
    step.place = places_.at({.iseq = frame.iseq, .pc = frame.pc, .method = scope->method.entry});
    if (index + 1 == copy_.depth() && may_be_left_over(step, *scope, caller)) return std::nullopt;
  }
  if (step.place.is_handler && step.stack != kEmptyStack) {
    step.stack = profile_.caller_of(step.stack);
  }
  step.stack = profile_.extend(step.stack, step.place.frame);
  return step;
} catch (const Error&) {
  return std::nullopt;
}

// Ruby 2.7 counts a new frame before it fills it in. A thread that is preempted there stands still
// on the frame that returned last, with its old position or already with the new frame's.
bool StackReader::may_be_left_over(const Step& innermost, const Scopes::Scope& scope,
                                   const Step& caller) const {
  const Places::Place& place = innermost.place;
  return positions_are_exact_ && (place.is_past_return || !place.can_have_callee) &&
         (scope.flags & kFrameKindMask) == kMethodFrame && caller.frame.iseq &&
         !caller.place.calls(scope.method.called_as);
}

// The values are a moment older than the frames, so a frame's environment may be another frame's.
std::optional<Scopes::Scope> StackReader::prove(const ControlFrame& frame, const Step& caller,
                                                bool is_still) {
  if (!caller.place.can_have_callee) return std::nullopt;
  std::optional<Scopes::Scope> scope = scopes_.at(frame.environment);
  const auto is_called = [&](const Method& method) {
    return method.entry && caller.place.calls(method.called_as);
  };
  if (scope) {
    const uint64_t kind = scope->flags & kFrameKindMask;
    const Method& method = scope->method;
    const bool fits = kind == kCFunctionFrame ? !frame.iseq && method.entry && !method.iseq
                      : kind == kMethodFrame  ? frame.iseq && method.iseq == frame.iseq
                                              : !scopes_.method_with(frame.iseq).entry;
    const bool is_call = kind == kCFunctionFrame || kind == kMethodFrame;
    if (fits && (is_still || (is_call && is_called(method)))) return scope;
  }

  if (const Method method = scopes_.method_with(frame.iseq); is_called(method)) {
    return Scopes::Scope{.flags = kMethodFrame, .method = method};
  }
  const uint64_t tag = caller.block & kBlockTagMask;
  const Address block(caller.block - tag);
  if ((tag != kRubyBlockTag && tag != kCBlockTag) || !frame.iseq ||
      copy_.word(block + at_.block_iseq) != frame.iseq.value()) {
    return std::nullopt;
  }
  scope = scopes_.at(Address(copy_.word(block + kEnvironmentInBlock)));
  if (scope) scope->flags = tag == kRubyBlockTag ? kBlockFrame : kIsCFrame;
  return scope;
}

}  // namespace biopsy::ruby
