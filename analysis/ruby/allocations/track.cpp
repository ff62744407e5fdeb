#include "ruby/allocations/track.h"

#include <fmt/core.h>

#include <algorithm>

#include "malloc/tracking/track_native.h"
#include "profile/queries/packages.h"
#include "profile/recording.h"
#include "ruby/allocations/sampled_stacks.h"
#include "ruby/fibers/sample.h"
#include "ruby/heap/dump_heap.h"
#include "runtime/heap_reader.h"
#include "target/frozen_target.h"

namespace biopsy::ruby {
namespace {

using namespace std::chrono_literals;

struct Stretch {
  Address start, end;
};

// Each instruction of Ruby code is the address of its label in that function.
Stretch find_interpreter_loop(const Target& target, const VmRoots& roots) {
  const Layout& at = roots.layout;
  const Objects objects(target, at);
  const Address thread = objects.pointer(roots.vm, at.vm_main_thread);
  const SampledFiber fiber = sample_fiber(objects, sample_thread(objects, thread).root_fiber);
  const std::vector<Address> starts = roots.library->function_starts();
  for (auto frame = fiber.frames.rbegin(); frame != fiber.frames.rend(); ++frame) {
    if (!frame->iseq) continue;
    const Address code = objects.pointer(objects.pointer(frame->iseq, at.iseq_body), at.body_code);
    const auto next = std::ranges::upper_bound(starts, objects.pointer(code, 0));
    if (next != starts.begin() && next != starts.end()) return {*(next - 1), *next};
  }
  throw Error(target.name() + " runs no Ruby code yet.", "Try again once it has started.");
}

// All that has to be found in a Ruby that has started.
struct Found {
  Found(const Target& target, const std::string& symbols_file)
      : ruby(target),
        modules(target, symbols_file),
        roots(find_vm_roots(target, ruby, modules)),
        loop(find_interpreter_loop(target, roots)) {}

  Interpreter ruby;
  Modules modules;
  VmRoots roots;
  Stretch loop;
};

// A program that we start has yet to begin, and the stack of one that runs may be torn.
std::unique_ptr<Found> find_when_started(Target& target, const std::string& symbols_file,
                                         Monitor& monitor) {
  for (const auto end = Clock::now() + 1s;; target.let_run(2ms, monitor)) try {
      return std::make_unique<Found>(target, symbols_file);
    } catch (const Error&) {
      if (Clock::now() > end) throw;
    }
}

// The C frames of a sample, up to the Ruby code that has called them.
class MachineFrames {
 public:
  MachineFrames(const Target& target, const Found& found, Allocations& result)
      : target_(target), found_(found), result_(result) {}

  // Code in no library is a JIT's.
  bool ends_stack(Address instruction) const {
    return (instruction >= found_.loop.start && instruction < found_.loop.end) ||
           found_.modules.at(instruction) == nullptr;
  }

  // Its pages for objects and its fibers' stacks, which `heap leaks` counts.
  bool is_rubys_own_heap(const AllocationHooks::Sample& sample) const {
    const std::vector<Address>& frames = sample.stack->instructions;
    const bool is_of_pages =
        sample.call.is_of_mappings() || sample.call.kind == NativeCall::Kind::kThroughPointer;
    return is_of_pages && !frames.empty() &&
           found_.modules.at(frames.front()) == found_.roots.library;
  }

  std::vector<FrameId> of(const Backtrace& stack, bool has_callers) {
    std::vector<FrameId> frames;
    bool is_whole = stack.error.empty();
    for (const Address instruction : stack.instructions) {
      const auto [entry, is_new] = named_.try_emplace(instruction);
      if (is_new) entry->second = name(instruction);
      frames.insert(frames.end(), entry->second.begin(), entry->second.end());
      if (!ends_stack(instruction)) continue;
      is_whole = false;
      break;
    }
    if (!is_whole && !has_callers) frames.push_back(result_.profile.intern(kUnknownCallersFrame));
    return frames;
  }

 private:
  // A library may have been loaded while it was tracked.
  const Module* module_at(Address instruction) try {
    if (const Module* module = found_.modules.at(instruction)) return module;
    if (!later_modules_) later_modules_.emplace(target_);
    return later_modules_->at(instruction);
  } catch (const Error&) {
    return nullptr;  // it has exited
  }

  // Of Ruby's own code only the functions that extensions know are shown.
  std::vector<FrameId> name(Address instruction) {
    const Module* module = module_at(instruction);
    if (module == nullptr) return {};
    const std::string package =
        package_of({.file = module->path(), .origin = Frame::Origin::kDependency});
    std::vector<FrameId> ids;
    for (Frame& frame : module->frames_at(instruction)) {
      const std::string& function = frame.function;
      const bool is_public = function.starts_with("ruby_") ||
                             (function.starts_with("rb_") && !function.starts_with("rb_vm_"));
      if (module == found_.roots.library && !is_public) continue;
      frame.function = native::demangle_cpp(function);
      frame.address = instruction;
      if (frame.file.empty()) frame.file = module->path();
      ids.push_back(result_.profile.intern(std::move(frame)));
      if (package != kApplication) result_.packages[ids.back()] = package;
    }
    return ids;
  }

  const Target& target_;
  const Found& found_;
  Allocations& result_;
  std::optional<Modules> later_modules_;
  std::unordered_map<Address, std::vector<FrameId>> named_;
};

}  // namespace

Allocations track_allocations(Target& target, const TrackOptions& options,
                              const std::function<void()>& on_start, Monitor& monitor) {
  const std::unique_ptr<Found> found = find_when_started(target, options.symbols_file, monitor);
  Allocations result;
  MachineFrames machine(target, *found, result);
  SampledStacks stacks(target, found->ruby, found->roots, result.profile);
  const std::optional<InterpreterLayout> layout = find_interpreter_layout(target, found->roots);
  if (!layout) result.notes.emplace_back("In this build of Ruby, only the C frames can be read.");

  uint64_t unread = 0;
  const auto callers = [&](const AllocationHooks::Sample& sample) -> std::optional<StackId> {
    if (machine.is_rubys_own_heap(sample)) return std::nullopt;
    if (!sample.interpreter.context) return kEmptyStack;
    const std::optional<StackId> stack = stacks.read(sample.interpreter);
    unread += stack ? 0 : 1;
    return stack.value_or(kEmptyStack);
  };
  const auto collect = [&](Copy& copy) {
    const FrozenTarget frozen(target, copy);
    const Interpreter ruby(frozen);
    Vm vm(copy, ruby, DumpOptions().patience);
    collect_without_finalizers(vm);
  };
  native::track_native(
      target, found->modules, options,
      {layout.value_or(InterpreterLayout()), std::bind_front(&MachineFrames::ends_stack, &machine),
       callers, std::bind_front(&MachineFrames::of, &machine), collect},
      on_start, result, monitor);
  if (unread * 20 > result.samples) {
    result.notes.push_back(fmt::format(
        "In {}% of the samples the Ruby frames could not be read, or were too many to copy.",
        unread * 100 / result.samples));
  }
  return result;
}

}  // namespace biopsy::ruby
