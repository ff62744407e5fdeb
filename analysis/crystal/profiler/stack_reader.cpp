#include "crystal/profiler/stack_reader.h"

#include <algorithm>
#include <functional>

#include "crystal/fibers/activity.h"
#include "crystal/fibers/context_switch.h"
#include "crystal/values/object.h"
#include "profile/recording.h"

namespace biopsy::crystal {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr Address kNoEnd(~uint64_t{0});

// A fiber's first function finds a null for a return address, at the end of its pages.
Address fiber_bottom(const Backtrace& trace) {
  const uint64_t under = -trace.last_stack_pointer.value() % kPageBytes;
  return under <= Unwinder::kMostBytesUnderFirstFrame ? trace.last_stack_pointer + under
                                                      : Address();
}

const Module& executable_of(const Target& target, const Modules& modules) {
  if (const Module* executable = modules.executable()) return *executable;
  throw Error("the executable of " + target.name() + " cannot be found in its memory.");
}

std::vector<Address> starts_of_code(const std::vector<Mapping>& mappings) {
  std::vector<Address> starts;
  for (const Mapping& mapping : mappings) {
    if (mapping.executable && mapping.inode != 0) starts.push_back(mapping.start);
  }
  return starts;
}

}  // namespace

bool is_marker_thread(std::string_view name) {
  return name.starts_with("GC-marker-");
}

StackReader::StackReader(const Target& target, const std::string& symbols_file, Profile& profile)
    : target_(target),
      profile_(profile),
      modules_(target, symbols_file),
      executable_(executable_of(target, modules_)),
      symbolizer_(modules_, executable_),
      frames_(profile, symbolizer_, std::bind_front(&StackReader::keep_in_own_files, this)),
      collector_(target, modules_, symbolizer_),
      code_(target),
      unwinder_(make_unwinder(target, modules_)) {}

// The compiler puts a method that yields into its caller, and leaves only its file and line. A
// profile tells functions apart by their files, so that would split the caller in two. Blocks
// have no names, so their first lines tell them apart.
void StackReader::keep_in_own_files(Address instruction, std::vector<Frame>& frames) const {
  if (executable_.segment_at(instruction) == nullptr) return;
  const std::vector<Frame> homes = executable_.definitions_at(instruction);
  if (homes.size() != frames.size()) return;
  for (size_t level = 0; level < frames.size(); ++level) {
    const Frame& home = homes[level];
    Frame& frame = frames[level];
    if (frame.function == "->" && home.line != 0) {
      frame.function += " (line " + std::to_string(home.line) + ")";
    }
    if (home.file == frame.file || !home.file.ends_with(".cr")) continue;
    frame = {.function = frame.function,
             .file = home.file,
             .address = instruction,
             .origin = symbolizer_.origin_of(home.file)};
  }
}

bool StackReader::is_outdated() const {
  return starts_of_code(target_.mappings()) != starts_of_code(modules_.mappings());
}

StackTop StackReader::top_of(const StackTap::Sample& sample, const MemoryView& stack) {
  const StackTop plain{sample.registers};
  if (executable_.segment_at(sample.registers.program_counter()) == nullptr) return plain;
  return running_top(code_, stack, sample.registers).top.value_or(plain);
}

StackReader::Stack StackReader::read(const StackTap::Sample& sample) {
  if (is_marker_thread(sample.thread_name)) {
    return {profile_.extend(kEmptyStack, profile_.intern(kCollectorFrame)), true};
  }
  const MemoryView stack(sample.start, sample.bytes);
  const Backtrace trace = unwinder_->unwind(top_of(sample, stack), stack, kNoEnd);
  const Address bottom = fiber_bottom(trace);
  const bool is_whole = trace.error.empty() || bottom;

  size_t depth = collector_.depth_of_collection(trace.instructions);
  if (depth == 0 && system_call_of(sample.registers) == SystemCall::kWaitForSignal) {
    depth = collector_.depth_of_suspension(trace.instructions);
  }
  const StackId callers =
      profile_.stack_of(frames_.of(std::span(trace.instructions).subspan(depth), is_whole));
  const StackId id =
      depth == 0 ? callers : profile_.extend(callers, profile_.intern(kCollectorFrame));
  return {id, is_whole, bottom};
}

StackId StackReader::read_parked(const StackTop& top, const MemoryView& stack, Address bottom) {
  const Backtrace trace = unwinder_->unwind(top, stack, bottom);
  const std::vector<FrameId> frames = frames_.of(trace.instructions, trace.error.empty());
  // Without the switch, the innermost frame is what the fiber waits in.
  std::span<const FrameId> kept = frames;
  while (kept.size() > 1 && only_switches(profile_.frame(kept.front()))) kept = kept.subspan(1);
  return profile_.stack_of(kept);
}

}  // namespace biopsy::crystal
