#include "runtime/crash.h"

#include <algorithm>
#include <csignal>

#include "target/symbols/selected_functions.h"

namespace biopsy {
namespace {

std::string name_of_signal(int number) {
  constexpr std::pair<int, const char*> kNames[] = {
      {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},  {SIGABRT, "SIGABRT"}, {SIGILL, "SIGILL"},
      {SIGFPE, "SIGFPE"},   {SIGSYS, "SIGSYS"},  {SIGTRAP, "SIGTRAP"}, {SIGQUIT, "SIGQUIT"},
      {SIGXCPU, "SIGXCPU"}, {SIGXFSZ, "SIGXFSZ"}};
  for (const auto& [known, name] : kNames) {
    if (known == number) return name;
  }
  return "signal " + std::to_string(number);
}

}  // namespace

std::vector<Frame> native_frames_at(const Modules& modules, Address instruction) {
  const Module* module = modules.at(instruction);
  std::vector<Frame> frames =
      module != nullptr ? module->frames_at(instruction) : std::vector<Frame>(1);
  for (Frame& frame : frames) {
    frame.address = instruction;
    if (frame.file.empty() && module != nullptr) frame.file = module->path();
  }
  return frames;
}

Stack stack_at_death(const Target& target, const Modules& modules, const Death& death,
                     const std::function<std::vector<Frame>(Address)>& frames_at,
                     Address stack_end) {
  const Backtrace trace =
      make_unwinder(target, modules)->unwind(death.top(modules), target, stack_end);
  Stack stack{.error = trace.error};
  for (const Address instruction : trace.instructions) {
    std::ranges::move(frames_at ? frames_at(instruction) : native_frames_at(modules, instruction),
                      std::back_inserter(stack.frames));
  }
  if (stack.frames.empty() || !stack.frames[0].function.empty()) return stack;
  Frame& innermost = stack.frames[0];
  if (const Module* module = modules.at(innermost.address)) {
    innermost.function = name_of_selected_function(target, *module, innermost.address);
    if (!innermost.function.empty()) innermost.offset = 0;
  }
  return stack;
}

void add_crash(const Target& target, Stack stack, FiberSnapshot& snapshot) {
  const auto& process = dynamic_cast<const RecordedProcess&>(target);
  const Death& death = *process.death();
  Crash crash{.signal = name_of_signal(death.signal.number),
              .last_signal = name_of_signal(death.last_signal),
              .address = death.address(),
              .sender = death.sender(process.pid()),
              .thread = death.thread.id,
              .stack = stack};
  const auto fiber = std::ranges::find(snapshot.fibers, death.thread.id, &Fiber::thread);
  if (fiber != snapshot.fibers.end() && death.thread.id != 0) {
    crash.fiber = fiber->id;
    // A signal from outside finds a fiber at whatever it was doing.
    if (!crash.sender) {
      fiber->stack = static_cast<uint32_t>(snapshot.stacks.size());
      snapshot.stacks.push_back(std::move(stack));
      fiber->state = Fiber::State::kRunning;
      fiber->wait.reset();
    }
  }
  snapshot.crash = std::move(crash);
}

}  // namespace biopsy
