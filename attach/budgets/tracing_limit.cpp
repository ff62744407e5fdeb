#include "attach/budgets/tracing_limit.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "attach/arch/bytes.h"
#include "attach/budgets/headroom.h"
#include "attach/budgets/needs.h"
#include "attach/budgets/spare.h"
#include "attach/guardian/detached.h"
#include "attach/procfs/proc.h"
#include "attach/undo/process_locks.h"
#include "base/numbers.h"
#include "commands/cli/session.h"
#include "registry/registry.h"

namespace biopsy {
namespace {

constexpr uint8_t kLock = 96;  // past those of any ChangeKind and of the relay
constexpr useconds_t kLookMicroseconds = 10'000;

// Tracing ends once it, or the program, has taken three quarters of the room that there was.
class Room {
 public:
  explicit Room(int pid)
      : pid_(pid),
        headroom_(pid),
        memory_(headroom_.read_cgroups().bytes),
        address_space_(spare_address_space(pid).amount) {}

  bool is_limited() const { return memory_ != UINT64_MAX || address_space_ != UINT64_MAX; }

  // The table of sites doubles, and `tracing off` takes a moment.
  bool is_short() const {
    return headroom_.read_cgroups().bytes < std::max(memory_ / 4, 2 * memory_to_leave(0)) ||
           (address_space_ != UINT64_MAX && spare_address_space(pid_).amount < address_space_ / 4);
  }

 private:
  int pid_;
  Headroom headroom_;
  uint64_t memory_;
  uint64_t address_space_;
};

}  // namespace

bool start_tracing_limit(const std::string& executable, int pid,
                         const LiveProcess::TracingState& state, const Safeguards& safeguards) {
  if (!safeguards.check_memory || !Room(pid).is_limited()) return false;
  const Detached limit{.words = {kTracingLimitName, std::to_string(pid),
                                 std::to_string(state.word.value()), std::to_string(state.on),
                                 std::to_string(state.given_up)}};
  if (wait_for_detached(start_detached(executable, limit)) == 0) return true;
  throw Error(fmt::format("cannot watch the memory of process {} while it is traced.", pid),
              "Raise the limit on tasks, or take the risk with --skip-check memory.");
}

int keep_tracing_limit(FrontEnd& shell, const std::vector<std::string>& words) try {
  const auto number = [&](size_t index) { return parse_unsigned(words.at(index)).value_or(0); };
  const auto pid = static_cast<int>(number(0));
  const LiveProcess::TracingState state{Address(number(1)), number(2), number(3)};
  become_detached(kTracingLimitName);
  const ProcessLocks locks(pid);
  const Descriptor memory = proc::open_memory(pid);
  const Room room(pid);
  if (!memory || chdir("/") != 0) return 1;
  if (const int child = fork(); child != 0) _exit(child < 0 ? 1 : 0);

  const auto is_on = [&] {
    uint64_t word = 0;
    pread(memory.number(), &word, sizeof word, static_cast<off_t>(state.word.value()));
    return word == state.on;
  };
  // It is started first, so that tracing is never without it. An earlier one may be on its way out.
  const auto patience = Clock::now() + std::chrono::seconds(15);
  const auto is_switching = [&] { return locks.is_turn_taken() && Clock::now() < patience; };
  while (!is_on() && is_switching()) usleep(kLookMicroseconds);
  for (int tries = 0; !locks.try_lock(kLock); usleep(kLookMicroseconds)) {
    if (++tries == 10) return 0;
  }
  for (; is_on(); usleep(kLookMicroseconds)) {
    if (!room.is_short()) continue;
    if (Session(known_runtimes()).run(shell, {"tracing", "off", "-p", words[0]}) !=
        ExitCode::kDone) {
      sleep(1);  // as while a debugger holds it
    } else if (!is_on()) {
      std::ignore = proc::write_memory(memory, state.word, bytes_of(state.given_up));
    }
  }
  return 0;
} catch (const std::exception&) {
  return 1;
}

}  // namespace biopsy
