#include "attach/guardian/copy/copy_process.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "attach/guardian/ptrace/quiet_reaping.h"
#include "attach/procfs/proc.h"
#include "attach/targets/refusal.h"

namespace biopsy::guardian {
namespace {

using namespace std::chrono_literals;
using Event = Tracee::Event;

constexpr Duration kLongestSystemCall = 60s;
constexpr Duration kLongestWaitForReaper = 2s;

// 0 if it is gone.
int find_child(int parent, int innermost_id) {
  const auto matches = [&](int pid) {
    return proc::status(pid).number("PPid") == parent && proc::innermost_id(pid) == innermost_id;
  };
  if (matches(innermost_id)) return innermost_id;
  const std::vector<int> all = proc::numbered_entries("/proc");
  const auto found = std::find_if(all.rbegin(), all.rend(), matches);
  return found == all.rend() ? 0 : *found;
}

}  // namespace

CopyProcess::CopyProcess(int target_pid, const Safeguards& safeguards, StubResult made)
    : target_pid_(target_pid),
      safeguards_(safeguards),
      made_(made),
      tracee_(find_child(target_pid, made.copy)) {
  program_ = proc::identify_program(target_pid_);
  try {
    adopt();
    isolate();
  } catch (...) {
    end();
    throw;
  }
}

void CopyProcess::adopt() {
  if (tracee_.id() == 0) report_death(0);
  proc::set_oom_score(tracee_.id(), "1000");
  const rlimit none{0, 0};
  prlimit(tracee_.id(), RLIMIT_CORE, &none, nullptr);

  // Under Yama it is out of reach until it has named its tracer, which it does before itself.
  for (const auto deadline = Clock::now() + 3s; Clock::now() < deadline; usleep(100)) {
    if (!proc::is_alive(tracee_.id())) report_death(0);
    if (proc::status(tracee_.id()).text("Name") == "biopsy-copy") break;
  }
  seized_ = tracee_.seize(Tracee::IfWeDie::kKillIt);
  if (!seized_) throw explain_refusal(tracee_.id());

  // Wherever it is in the stub, a system call comes next, whose instruction we then reuse.
  tracee_.interrupt();
  const auto stop = tracee_.wait_event(Clock::now() + kLongestSystemCall);
  if (!stop || stop->kind == Event::Kind::kExited) report_death(stop ? stop->signal : 0);
  tracee_.resume(Tracee::Until::kSystemCall);
  await_system_call_stop();
  Registers registers = tracee_.registers();
  system_call_instruction_ = machine::start_of_system_call(registers);
  registers.system_call = SYS_getpid;
  tracee_.set_registers(registers);
  tracee_.resume(Tracee::Until::kSystemCall);
  await_system_call_stop();
}

void CopyProcess::isolate() {
  // The stub has closed them, unless the kernel or a filter lacks close_range.
  for (const int descriptor : proc::numbered_entries(proc::path(tracee_.id(), "fd"))) {
    perform({SYS_close, {static_cast<uint64_t>(descriptor)}});
  }
  const auto maps = read_whole_file(proc::path(tracee_.id(), "maps"));
  if (!maps || maps->empty()) report_death(0);
  for (const Mapping& mapping : parse_mappings(*maps)) {
    if (!mapping.shared) continue;
    shared_.push_back(mapping);
    const uint64_t protection = PROT_READ | (mapping.executable ? PROT_EXEC : 0);
    if (mapping.writable &&
        perform({SYS_mprotect, {mapping.start.value(), mapping.size(), protection}}) != 0) {
      throw Error(fmt::format("cannot shield the shared memory at {} from the copy.",
                              to_string(mapping.start)));
    }
  }
}

int64_t CopyProcess::perform(const machine::SystemCall& call) {
  Registers registers = tracee_.registers();
  machine::prepare_system_call(registers, system_call_instruction_, call);
  tracee_.set_registers(registers);
  for (int stop = 0; stop < 2; ++stop) {  // its entry and its exit
    tracee_.resume(Tracee::Until::kSystemCall);
    await_system_call_stop();
  }
  return static_cast<int64_t>(tracee_.registers().result());
}

void CopyProcess::leave_system_call_stop() {
  if (!machine::register_hidden_in_system_calls() || !std::exchange(is_in_system_call_, false))
    return;
  tracee_.interrupt();
  tracee_.resume(Tracee::Until::kSignal);
  const auto stop = tracee_.wait_event(Clock::now() + kLongestSystemCall);
  if (!stop || stop->kind == Event::Kind::kExited) report_death(stop ? stop->signal : 0);
}

void CopyProcess::await_system_call_stop() {
  is_in_system_call_ = true;
  for (const auto deadline = Clock::now() + kLongestSystemCall;;) {
    const auto event = tracee_.wait_event(deadline);
    if (!event || Clock::now() > deadline) throw CopyFailed("the copy hangs in a system call.");
    if (event->kind == Event::Kind::kSystemCall) return;
    if (event->kind == Event::Kind::kExited) report_death(event->signal);
    tracee_.resume(Tracee::Until::kSystemCall);  // no signal is ever delivered
  }
}

bool CopyProcess::overlaps_shared_memory(Address start, uint64_t bytes) const {
  return std::any_of(shared_.begin(), shared_.end(), [&](const Mapping& each) {
    return start < each.end && (start >= each.start || each.start - start < bytes);
  });
}

bool CopyProcess::unshare_page(Address address) {
  const Mapping* mapping = find_mapping(shared_, address);
  if (mapping == nullptr || !mapping->writable) return false;
  const uint64_t size = sysconf(_SC_PAGESIZE);
  const Address page(address.value() / size * size);
  const std::string content = tracee_.read_bytes(page, size);
  const int64_t mapped = perform({SYS_mmap,
                                  {page.value(), size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, ~uint64_t{0}, 0}});
  if (mapped < 0) return false;
  tracee_.write(page, content);
  return true;
}

void CopyProcess::report_death(int signal) const {
  if (!proc::is_alive(target_pid_)) throw process_exited(target_pid_);
  const std::string subject = fmt::format("the copy of process {}", target_pid_);
  if (signal == SIGKILL) {
    throw Error(subject + " was killed, most likely for lack of memory. The process carries on.",
                "Free some memory, or raise its limit, and try again.");
  }
  if (signal == SIGSYS) {
    throw Error(subject + " was killed by its seccomp filter. The process carries on.");
  }
  throw CopyFailed(subject + " ended too early.");
}

bool CopyProcess::has_target_execed() const {
  return proc::identify_program(target_pid_) != program_;
}

void CopyProcess::end() {
  if (std::exchange(has_ended_, true)) return;
  // Without CAP_KILL, another user's process can be ended only by its tracer.
  if (tracee_.id() != 0 && kill(tracee_.id(), SIGKILL) != 0) {
    ptrace(PTRACE_KILL, tracee_.id(), nullptr, nullptr);
  }
  // Freeing its memory takes a while, in which the target may still call exec.
  for (const auto deadline = Clock::now() + kLongestSystemCall;
       seized_ && proc::is_alive(tracee_.id()) && Clock::now() < deadline;) {
    wait_for_any_tracee(Clock::now() + 10ms);
  }
  if (!has_target_execed()) {
    let_parent_have_it();
    see_reaper_out();
  }
  if (has_target_execed()) reap_in_new_program();
  let_parent_have_it();
}

// The kernel hands a dead tracee to its parent only after its tracer has seen the exit.
void CopyProcess::let_parent_have_it() {
  for (const auto deadline = Clock::now() + kLongestSystemCall; seized_;) {
    const auto event = tracee_.wait_event(deadline);
    seized_ = event && event->kind != Event::Kind::kExited && Clock::now() < deadline;
  }
}

// An exec ends the reaper, and makes the kernel send SIGCHLD after all.
void CopyProcess::reap_in_new_program() try {
  // While the exec is under way there is no program yet.
  for (const auto deadline = Clock::now() + kLongestWaitForReaper; Clock::now() < deadline;
       usleep(100)) {
    if (!proc::is_alive(target_pid_)) return;
    if (!proc::identify_program(target_pid_).empty()) break;
  }
  if (proc::status(tracee_.id()).number("PPid") != target_pid_) return;
  reap_quietly(target_pid_, made_.copy, safeguards_, [&] { let_parent_have_it(); });
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the zombie has to stay
}

// So that the target is as we found it by the time the command returns.
void CopyProcess::see_reaper_out() const {
  const std::vector<int> threads = proc::threads(target_pid_);
  const auto found = std::find_if(threads.rbegin(), threads.rend(),
                                  [&](int id) { return proc::innermost_id(id) == made_.reaper; });
  if (found == threads.rend()) return;
  const Tracee reaper(*found);
  bool driving = false;
  for (const auto deadline = Clock::now() + kLongestWaitForReaper; Clock::now() < deadline;
       usleep(100)) {
    const proc::Fields status(proc::path(target_pid_, fmt::format("task/{}/status", *found)));
    if (status.text("State").empty()) return;
    // In a suspended process it is suspended too, and runs only for a tracer.
    if (!driving && status.text("State")[0] == 'T')
      driving = reaper.seize(Tracee::IfWeDie::kCarryOn);
    if (const auto event = driving ? reaper.poll_event() : std::nullopt) {
      if (event->kind == Event::Kind::kExited) return;
      reaper.resume(Tracee::Until::kSignal, event->signal);
    }
  }
}

}  // namespace biopsy::guardian
