#include "attach/ptrace_target.h"

#include <fmt/core.h>

#include "attach/guarded_copy.h"
#include "attach/stub.h"

namespace biopsy {
namespace {

using guardian::Kind;
using guardian::Message;

// After this long the guardian lets the target go, whatever the command is doing.
constexpr Duration kLongestStop = std::chrono::seconds(2);

}  // namespace

Duration PtraceTarget::while_stopped(
    const std::function<void(const std::vector<Thread>&)>& take_sample) {
  Monitor silent;
  guardian::Client guardian(executable_);
  Message stopped = guardian.request(Message(Kind::kStop, pid(), kLongestStop), silent);
  take_sample(stopped.take<std::vector<Thread>>());
  Message resumed = guardian.request(Message(Kind::kResume), silent);
  const auto pause = resumed.take<Duration>();
  if (!resumed.take<bool>()) {
    throw Error(fmt::format("{} was let go after {}, before all of it had been read.", name(),
                            format_duration(kLongestStop)),
                "Try again when this machine is less busy.");
  }
  return pause;
}

std::unique_ptr<Copy> PtraceTarget::make_copy(Monitor& monitor) {
  auto copy = std::make_unique<GuardedCopy>(
      executable_, wait_for_turn(monitor), [this](Address at) { return read<char>(at); }, monitor);
  copy->begin(Message(Kind::kMakeCopy, pid(), kLongestStop, find_room_for_stub(*this),
                      tracer_for_copy_of(pid())));
  return copy;
}

}  // namespace biopsy
