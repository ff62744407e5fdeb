#include "attach/tracing/pipe.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "attach/confinement.h"
#include "attach/guardian/stub_call.h"
#include "attach/proc.h"
#include "attach/stub.h"
#include "base/numbers.h"

namespace biopsy::tracing {
namespace {

// From fetching the number to the system call is some tens of instructions, in two or three frames.
constexpr Duration kFarPastTheWrite = std::chrono::milliseconds(1);
constexpr size_t kStackWords = 256;

// 0 unless it is a pipe.
uint64_t inode_of(int pid, int descriptor) {
  struct stat status {};
  const bool found = stat(proc::path(pid, fmt::format("fd/{}", descriptor)).c_str(), &status) == 0;
  return found && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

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

bool blocks_signals(int thread) {
  return parse_unsigned(proc::status(thread).text("SigBlk"), 16) != 0U;
}

agent::HeldProcess held(const guardian::StoppedProcess& stopped, const guardian::Subject& subject) {
  const std::vector<Thread> threads = stopped.threads();
  const Thread& caller = choose_stub_caller(threads, Intrusion::kPipe);
  check_confinement(subject.pid, caller.id, subject.stub, Intrusion::kPipe, subject.safeguards);
  return {subject.pid, subject.stub, stopped.tracees().front(), nullptr,
          std::bind_front(guardian::call_stub, caller, subject.stub)};
}

}  // namespace

bool Pipe::is_open_in(int pid) const {
  return inode != 0 && inode_of(pid, read_end) == inode && inode_of(pid, write_end) == inode;
}

Pipe open_pipe(const agent::HeldProcess& process) {
  using Ends = std::array<int, 2>;
  const Address system_call = machine::system_call_in_stub(process.stub);
  const auto checked = [&](int64_t result) {
    if (result >= 0) return static_cast<uint64_t>(result);
    throw Unsafe(fmt::format("process {} cannot make a pipe for its trace: {}.", process.pid,
                             describe_errno(static_cast<int>(-result))),
                 "It takes two free descriptors.");
  };
  const uint64_t page =
      checked(process.call(system_call, {SYS_mmap, 0, sizeof(Ends), PROT_READ | PROT_WRITE,
                                         MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}}));
  const int64_t result = process.call(system_call, {SYS_pipe2, page, O_NONBLOCK | O_CLOEXEC});
  const auto ends = process.memory.read<Ends>(Address(page));
  process.call(system_call, {SYS_munmap, page, sizeof(Ends)});
  checked(result);
  return {ends[0], ends[1], inode_of(process.pid, ends[0])};
}

void close_pipe(const agent::HeldProcess& process, const Pipe& pipe) {
  for (const int end : {pipe.write_end, pipe.read_end}) {
    if (pipe.inode == 0 || inode_of(process.pid, end) != pipe.inode) continue;
    process.call(machine::system_call_in_stub(process.stub),
                 {SYS_close, static_cast<uint64_t>(end)});
  }
}

Pipe open_pipe_in(const guardian::StoppedProcess& stopped, const guardian::Subject& subject) {
  return open_pipe(held(stopped, subject));
}

void close_pipe_in(const guardian::StoppedProcess& stopped, const guardian::Subject& subject,
                   const Pipe& pipe) {
  close_pipe(held(stopped, subject), pipe);
}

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
  if (blocks_signals(thread.id)) return true;
  if (time_run(thread.id) - before->second > kFarPastTheWrite) return false;

  for (const auto& [name, value] : machine::named_values(thread.registers)) {
    if (static_cast<uint32_t>(value) == descriptor_) return true;
  }
  std::array<uint32_t, kStackWords> words{};
  memory.read_some(machine::start_of_live_stack(thread.registers),
                   std::as_writable_bytes(std::span(words)));
  return std::ranges::count(words, descriptor_) > 0;
}

}  // namespace biopsy::tracing
