#include "attach/budgets/tracing_limit.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "attach/arch/bytes.h"
#include "attach/budgets/headroom.h"
#include "attach/budgets/needs.h"
#include "attach/budgets/spare.h"
#include "attach/guardian/detached.h"
#include "attach/procfs/proc.h"
#include "attach/procfs/process_table.h"
#include "attach/undo/process_locks.h"
#include "base/numbers.h"
#include "commands/cli/session.h"
#include "registry/registry.h"
#include "runtime/tracing_switch.h"

namespace biopsy {
namespace {

constexpr uint8_t kLock = 96;  // past those of any ChangeKind and of the relay
constexpr useconds_t kLookMicroseconds = 10'000;

// What was free when tracing began.
class Room {
 public:
  explicit Room(int pid)
      : pid_(pid),
        headroom_(pid),
        memory_(headroom_.read_cgroups().bytes),
        address_space_(spare_address_space(pid).amount) {}

  bool is_limited() const { return memory_ != UINT64_MAX || address_space_ != UINT64_MAX; }

  // The rest is for the program's own peaks.
  uint64_t share() const { return std::min(memory_, address_space_) / 4; }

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

// A traced process and its forks, which inherit the tracing.
class TracedFamily {
 public:
  TracedFamily(int root, const LiveProcess::TracingState& state)
      : state_(state), program_(proc::identify_exec(root)) {
    members_[root].memory = proc::open_memory(root);
  }

  void set_load(const TracingLoad& load) {
    load_ = load;
    for (auto& [pid, member] : members_)
      member.inherited = member.entries = member.word(load.entries);
  }

  bool is_on() const {
    return std::ranges::any_of(members_, [&](const auto& each) { return is_on(each.second); });
  }

  // The bytes that tracing has taken in all of them.
  uint64_t look() {
    find_forks();
    uint64_t entries = 0;
    for (auto& [pid, member] : members_) {
      member.entries = is_on(member) ? member.word(load_.entries) : 0;
      entries += member.entries - std::min(member.entries, member.inherited);
    }
    return entries * load_.bytes_each;
  }

  // A burst adds megabytes in the time that `tracing off` takes, so recording is stopped first.
  bool end(FrontEnd& shell) {
    for (const auto& [pid, member] : members_) {
      if (is_on(member)) member.swap(load_.recorder, load_.active, load_.idle);
    }
    bool has_ended = true;
    for (const auto& [pid, member] : members_) {
      if (!is_on(member)) continue;
      Session(known_runtimes()).run(shell, {"tracing", "off", "-p", std::to_string(pid)});
      has_ended = has_ended && !is_on(member);
      if (!is_on(member))
        std::ignore = proc::write_memory(member.memory, state_.word, bytes_of(state_.given_up));
    }
    return has_ended;
  }

  void let_later_tracing_record() {
    find_forks();
    for (const auto& [pid, member] : members_) {
      if (!is_on(member)) member.swap(load_.recorder, load_.idle, load_.active);
    }
  }

 private:
  struct Member {
    Descriptor memory;  // which reads nothing after an exit or an exec
    uint64_t inherited = 0;
    uint64_t entries = 0;

    uint64_t word(Address address) const {
      uint64_t value = 0;
      const auto at = static_cast<off_t>(address.value());
      return pread(memory.number(), &value, sizeof value, at) == sizeof value ? value : 0;
    }

    void swap(Address address, Address from, Address to) const {
      if (!address || word(address) != from.value()) return;
      std::ignore = proc::write_memory(memory, address, bytes_of(to));
    }
  };

  bool is_on(const Member& member) const { return member.word(state_.word) == state_.on; }

  void find_forks() {
    // It ends in the newest pid, and is quicker to read than every thread's children.
    const std::string load = read_whole_file("/proc/loadavg").value_or("");
    const bool is_due = Clock::now() - searched_at_ > std::chrono::milliseconds(100);
    if (std::exchange(last_load_, load) == load && !is_due) return;
    searched_at_ = Clock::now();
    std::erase_if(members_, [&](const auto& each) { return each.second.word(state_.word) == 0; });
    for (const auto& [pid, parent] : members_) {
      for (const int child : local_processes().children(pid)) {
        if (members_.contains(child) || proc::identify_exec(child) != program_) continue;
        members_[child] = {proc::open_memory(child), parent.entries, parent.entries};
      }
    }
  }

  LiveProcess::TracingState state_;
  std::string program_;
  TracingLoad load_;
  std::map<int, Member> members_;
  std::string last_load_;
  Clock::time_point searched_at_;
};

// Without it, only the room is watched.
TracingLoad load_of(FrontEnd& shell, int pid) try {
  const std::unique_ptr<Target> target = shell.open_process(pid);
  const auto& tracing = known_runtimes().detect(*target).require<TracingSwitch>(*target);
  return tracing.tracing_load(*target).value_or(TracingLoad());
} catch (const Error&) {
  return {};
}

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
  TracedFamily family(pid, state);
  const Room room(pid);
  if (!proc::open_memory(pid) || chdir("/") != 0) return 1;
  if (const int child = fork(); child != 0) _exit(child < 0 ? 1 : 0);

  // It is started first, so that tracing is never without it. An earlier one may be on its way out.
  const auto patience = Clock::now() + std::chrono::seconds(15);
  const auto is_switching = [&] { return locks.is_turn_taken() && Clock::now() < patience; };
  while (!family.is_on() && is_switching()) usleep(kLookMicroseconds);
  for (int tries = 0; !locks.try_lock(kLock); usleep(kLookMicroseconds)) {
    if (++tries == 10) return 0;
  }
  family.set_load(load_of(shell, pid));
  for (bool is_ending = false; family.is_on(); usleep(kLookMicroseconds)) {
    is_ending = family.look() > room.share() || room.is_short() || is_ending;
    if (!is_ending) continue;
    const bool has_ended = family.end(shell);
    family.let_later_tracing_record();
    if (has_ended && !family.is_on()) break;  // a new `tracing on` has a guard of its own
    if (!has_ended) sleep(1);                 // as while a debugger holds it
  }
  family.let_later_tracing_record();
  return 0;
} catch (const std::exception&) {
  return 1;
}

}  // namespace biopsy
