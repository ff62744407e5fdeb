#include "attach/trace_relay/late_writers.h"

#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>

#include "attach/arch/machine.h"
#include "attach/procfs/proc.h"
#include "base/numbers.h"

namespace biopsy::tracing {
namespace {

// From fetching the number to the system call is some tens of instructions, in two or three frames.
constexpr Duration kFarPastTheWrite = std::chrono::milliseconds(1);
constexpr size_t kStackWords = 256;

Duration time_run(int thread) {
  const std::string line =
      read_whole_file(proc::path(thread, fmt::format("task/{}/schedstat", thread))).value_or("");
  return Duration(parse_unsigned(line.substr(0, line.find(' '))).value_or(0));
}

// The collector stops a thread anywhere, in a signal handler that makes these calls.
bool is_of_a_handler(const machine::SystemCall& call) {
  return call.number == SYS_rt_sigsuspend || call.number == SYS_rt_sigreturn ||
         call.number == SYS_rt_sigprocmask ||
         (call.number == SYS_futex && (call.arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAKE);
}

}  // namespace

LateWriters::LateWriters(int pid, int descriptor) : descriptor_(descriptor) {
  for (const int thread : proc::threads(pid)) time_run_[thread] = time_run(thread);
}

bool LateWriters::are_gone(const std::vector<Thread>& threads, const Memory& memory) const {
  return std::ranges::none_of(threads, [&](const Thread& one) { return may_be_one(one, memory); });
}

bool LateWriters::may_be_one(const Thread& thread, const Memory& memory) const {
  const auto before = time_run_.find(thread.id);
  if (before == time_run_.end()) return false;
  const auto call = machine::system_call_of(thread.registers);
  if (call && call->number == SYS_write) return call->arguments[0] == descriptor_;
  if (call && !is_of_a_handler(*call)) return false;
  if (proc::blocks_signals(thread.id)) return true;
  if (time_run(thread.id) - before->second > kFarPastTheWrite) return false;

  for (const auto& [name, value] : machine::named_values(thread.registers)) {
    if (static_cast<uint32_t>(value) == descriptor_) return true;
  }
  std::array<uint32_t, kStackWords> words{};
  memory.read_some(thread.registers.start_of_live_stack(),
                   std::as_writable_bytes(std::span(words)));
  return std::ranges::count(words, descriptor_) > 0;
}

}  // namespace biopsy::tracing
