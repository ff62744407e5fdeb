#include "ruby/fibers/mixed_stack.h"

#include <algorithm>
#include <set>

#include "ruby/vm/frame_flags.h"

// Each call of vm_exec runs Ruby frames until one that is marked as its last. It does that in
// vm_exec_core. Neither has a name in a stripped Ruby, but each instruction of Ruby code is the
// address of a label in the latter.
namespace biopsy::ruby {
namespace {

class InterpreterLoop {
 public:
  InterpreterLoop(const Objects& objects, const Module& interpreter, const StackParts& parts)
      : interpreter_(interpreter) {
    try {
      starts_ = interpreter.function_starts();
      for (const SampledFrame& frame : parts.fiber.frames) {
        if (!frame.iseq) continue;
        const Address body = objects.pointer(frame.iseq, objects.layout().iseq_body);
        cores_.insert(
            function_at(objects.pointer(objects.pointer(body, objects.layout().body_code), 0)));
      }
    } catch (const UnreadableMemory&) {
      // Then all C frames come first.
    }
    cores_.erase(Address());
    const std::vector<Frame>& frames = parts.native.frames;
    for (size_t at = 1; at < frames.size(); ++at) {
      if (is_core(frames[at - 1]) && !is_core(frames[at])) {
        entries_.insert(function_at(frames[at].address));
      }
    }
    entries_.erase(Address());
  }

  bool is_core(const Frame& frame) const { return cores_.contains(function_at(frame.address)); }
  bool is_entry(const Frame& frame) const { return entries_.contains(function_at(frame.address)); }

 private:
  Address function_at(Address instruction) const {
    const auto next = std::ranges::upper_bound(starts_, instruction);
    const bool is_inside =
        next != starts_.begin() && interpreter_.segment_at(instruction) != nullptr;
    return is_inside ? next[-1] : Address();
  }

  const Module& interpreter_;
  std::vector<Address> starts_;
  std::set<Address> cores_;
  std::set<Address> entries_;
};

// For each call of vm_exec, innermost first: after which of the fiber's frames it ends.
std::vector<size_t> ends_of_runs(const Objects& objects, const SampledFiber& fiber) {
  std::vector<size_t> ends;
  for (size_t index = 0; index < fiber.frames.size(); ++index) {
    const SampledFrame& frame = fiber.frames[index];
    const uint64_t flags = objects.memory().try_read<uint64_t>(frame.environment).value_or(0);
    // The frame in which an extension is loaded has the mark too, but no position.
    if (frame.iseq && frame.pc && (flags & kIsLastOfRun) != 0) ends.push_back(index);
  }
  return ends;
}

}  // namespace

size_t count_inner_frames(const Objects& objects, const Module& interpreter,
                          const StackParts& parts) {
  const InterpreterLoop loop(objects, interpreter, parts);
  const std::vector<Frame>& frames = parts.native.frames;
  const auto is_entry = [&](const Frame& frame) { return loop.is_entry(frame); };
  return std::ranges::find_if(frames, is_entry) - frames.begin();
}

Stack mix_stacks(const Objects& objects, const Module& interpreter, const StackParts& parts,
                 bool whole) {
  const InterpreterLoop loop(objects, interpreter, parts);
  const std::vector<size_t> ends = ends_of_runs(objects, parts.fiber);
  Stack mixed{.error = parts.ruby.error};
  size_t taken = 0;
  const auto take_ruby_frames = [&](size_t last) {
    for (; taken < parts.ruby.frames.size() && parts.indexes[taken] <= last; ++taken) {
      mixed.frames.push_back(parts.ruby.frames[taken]);
      if (parts.ruby.values.empty()) continue;
      mixed.values.resize(mixed.frames.size() - 1);
      mixed.values.push_back(parts.ruby.values[taken]);
    }
  };

  size_t runs = 0;
  const std::vector<Frame>& frames = parts.native.frames;
  for (size_t at = 0; at < frames.size(); ++at) {
    const Frame& frame = frames[at];
    // A call may have several frames: some inlined, and from Ruby 3.3 on one more after a rescue.
    if (loop.is_entry(frame) && (at == 0 || !loop.is_entry(frames[at - 1]))) {
      if (runs < ends.size()) take_ruby_frames(ends[runs]);
      ++runs;
    }
    const bool is_plumbing = taken > 0 && (taken == parts.ruby.frames.size() ||
                                           interpreter.segment_at(frame.address) != nullptr);
    if (whole || !is_plumbing) mixed.frames.push_back(frame);
  }
  if (mixed.error.empty() && !parts.native.error.empty() &&
      (taken == 0 || taken < parts.ruby.frames.size())) {
    mixed.error = "some C frames are missing: " + parts.native.error;
  }
  const bool is_unknown = parts.ruby.frames.empty() && !mixed.error.empty();
  if (!is_unknown && parts.native.error.empty() && runs != ends.size()) {
    if (!mixed.error.empty()) mixed.error += ", and ";
    mixed.error += "the C frames may be out of place among the Ruby frames";
  }
  take_ruby_frames(SIZE_MAX);
  if (!mixed.values.empty()) mixed.values.resize(mixed.frames.size());
  return mixed;
}

}  // namespace biopsy::ruby
