#include "attach/guardian/ptrace/interrupted_calls.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "attach/arch/bytes.h"
#include "attach/procfs/proc.h"
#include "attach/procfs/scheduler_clock.h"

namespace biopsy {
namespace {

using std::chrono::milliseconds;

// Where a call has its timeout.
enum class Timeout : uint8_t { kNone, kMilliseconds, kTimespec, kOfReceiving, kOfSending, kOfRing };

struct KnownCall {
  int64_t number;
  Timeout timeout;
  size_t argument = 0;
};

// From signal(7). With a socket's timeout, `argument` is the socket.
constexpr KnownCall kCalls[] = {
#ifdef SYS_epoll_wait
    {SYS_epoll_wait, Timeout::kMilliseconds, 3},
#endif
    {SYS_epoll_pwait, Timeout::kMilliseconds, 3},
    {SYS_epoll_pwait2, Timeout::kTimespec, 3},
    {SYS_rt_sigtimedwait, Timeout::kTimespec, 2},
    {SYS_semtimedop, Timeout::kTimespec, 3},
    {SYS_io_getevents, Timeout::kTimespec, 4},
    {SYS_semop, Timeout::kNone},
    {SYS_io_uring_enter, Timeout::kOfRing, 3},
    {SYS_read, Timeout::kOfReceiving},
    {SYS_readv, Timeout::kOfReceiving},
    {SYS_recvfrom, Timeout::kOfReceiving},
    {SYS_recvmsg, Timeout::kOfReceiving},
    {SYS_recvmmsg, Timeout::kOfReceiving},
    {SYS_accept, Timeout::kOfReceiving},
    {SYS_accept4, Timeout::kOfReceiving},
    {SYS_write, Timeout::kOfSending},
    {SYS_writev, Timeout::kOfSending},
    {SYS_sendto, Timeout::kOfSending},
    {SYS_sendmsg, Timeout::kOfSending},
    {SYS_sendmmsg, Timeout::kOfSending},
    {SYS_sendfile, Timeout::kOfSending},
    {SYS_connect, Timeout::kOfSending}};

const KnownCall* known_call(int64_t number) {
  const auto* found = std::ranges::find(kCalls, number, &KnownCall::number);
  return found != std::end(kCalls) ? found : nullptr;
}

// Below the thread's stack, this tells the next stop when a call began. A socket's timeout starts
// afresh with each call, so stops that come often would keep it from ever ending. And the kernel
// wipes its record of a thread that it moves to another processor just as that falls asleep.
struct Note {
  Address stack_pointer;
  uint64_t switches;  // once it has blocked again, and until it next does
  Clock::time_point since;
};
static_assert(sizeof(Note) + sizeof(timespec) <= machine::kNoteBytes);

void leave_note(const Thread& thread, Clock::time_point since, const WriteMemory& write) {
  write(machine::place_for_note(thread.registers),
        bytes_of(Note{thread.registers.stack_pointer(), proc::voluntary_switches(thread.id) + 1,
                      since}));
}

Duration duration_of(int64_t seconds, int64_t nanoseconds) {
  constexpr int64_t kCentury = 100LL * 365 * 24 * 3600;
  return std::chrono::seconds(std::min(seconds, kCentury)) + Duration(nanoseconds);
}

bool is_socket(int pid, int descriptor) {
  struct stat status {};
  return stat(proc::descriptor_path(pid, descriptor).c_str(), &status) == 0 &&
         S_ISSOCK(status.st_mode);
}

bool has_timed_out(int pid, int descriptor, Timeout kind, Duration waited) {
  timeval limit{};
  socklen_t size = sizeof limit;
  getsockopt(proc::borrow_descriptor(pid, descriptor).number(), SOL_SOCKET,
             kind == Timeout::kOfReceiving ? SO_RCVTIMEO : SO_SNDTIMEO, &limit, &size);
  const Duration timeout = duration_of(limit.tv_sec, limit.tv_usec * 1000);
  return timeout > Duration() && waited >= timeout;
}

bool has_timeout(const KnownCall& known, uint64_t argument) {
  constexpr uint64_t kRingArgumentsHaveOne = 8;  // IORING_ENTER_EXT_ARG
  if (known.timeout == Timeout::kMilliseconds) return static_cast<int>(argument) > 0;
  if (known.timeout == Timeout::kOfRing) return (argument & kRingArgumentsHaveOne) != 0;
  return known.timeout == Timeout::kTimespec && argument != 0;
}

}  // namespace

InterruptedCalls::InterruptedCalls(int pid, const std::vector<int>& threads)
    : pid_(pid), was_suspended_(proc::status(pid).text("State").starts_with('T')) {
  SchedulerClock clock;
  for (const int thread : threads) {
    if (!may_fail(proc::system_call_of(thread))) continue;
    const uint64_t switches = proc::voluntary_switches(thread);
    Wait& wait = waits_[thread] = {clock.last_ran(pid, thread), switches};
    if (machine::result_replaces_argument()) wait.first_argument = proc::first_argument_of(thread);
  }
}

bool InterruptedCalls::may_fail(int64_t number) {
  return known_call(number) != nullptr;
}

// The stop itself is one more switch. After any other, the call is one that has only just begun.
void InterruptedCalls::note_stop() {
  std::erase_if(waits_, [](const auto& each) {
    return proc::voluntary_switches(each.first) > each.second.switches + 1;
  });
  // Alone, the first may be of an earlier call, and the second of a return from a signal's handler.
  for (auto& [thread, wait] : waits_) {
    if (wait.first_argument && wait.first_argument != machine::last_first_argument(thread))
      wait.first_argument.reset();
  }
}

std::optional<Duration> InterruptedCalls::time_waited(int thread) const {
  const auto wait = waits_.find(thread);
  if (wait == waits_.end()) return Duration();
  return wait->second.since ? std::optional(Clock::now() - *wait->second.since) : std::nullopt;
}

std::optional<Clock::time_point> InterruptedCalls::noted_start(const Thread& thread,
                                                               const Memory& memory) const {
  const auto note = memory.read<Note>(machine::place_for_note(thread.registers));
  const auto wait = waits_.find(thread.id);
  const bool goes_on = wait != waits_.end() && note.switches == wait->second.switches &&
                       note.stack_pointer == thread.registers.stack_pointer();
  return goes_on ? std::optional(note.since) : std::nullopt;
}

std::optional<Registers> InterruptedCalls::mend(const Thread& thread, const Memory& memory,
                                                const WriteMemory& write) const {
  auto call = machine::system_call_of(thread.registers);
  const KnownCall* known = call ? known_call(call->number) : nullptr;
  if (known == nullptr || was_suspended_ ||
      static_cast<int64_t>(thread.registers.result()) != -EINTR) {
    return std::nullopt;
  }
  if (machine::result_replaces_argument()) {
    const auto wait = waits_.find(thread.id);
    if (wait == waits_.end() || !wait->second.first_argument) return std::nullopt;
    call->arguments[0] = *wait->second.first_argument;
  }
  if (known->timeout == Timeout::kOfReceiving || known->timeout == Timeout::kOfSending) {
    return mend_socket_call(thread, *call, memory, write);
  }

  // With its whole timeout it would be late, where EINTR lets an event loop work out what is left.
  uint64_t& argument = call->arguments[known->argument];
  if (has_timeout(*known, argument)) {
    std::optional<Duration> waited = time_waited(thread.id);
    if (const auto since = waited ? std::nullopt : noted_start(thread, memory))
      waited = Clock::now() - *since;
    const std::string code =
        memory.read_bytes(thread.registers.program_counter(), machine::kBytesToJudge);
    if (!waited || known->timeout == Timeout::kOfRing || !machine::drops_arguments(code)) {
      return std::nullopt;
    }
    if (known->timeout == Timeout::kMilliseconds) {
      const Duration left = milliseconds(static_cast<int>(argument)) - *waited;
      argument = std::max<int64_t>(std::chrono::ceil<milliseconds>(left).count(), 0);
    } else {
      const auto whole = memory.read<timespec>(Address(argument));
      argument = machine::place_for_note(thread.registers).value() + sizeof(Note);
      write(Address(argument),
            bytes_of(as_timespec(duration_of(whole.tv_sec, whole.tv_nsec) - *waited)));
    }
    leave_note(thread, Clock::now(), write);
  }
  Registers registers = thread.registers;
  machine::restart_system_call(registers, *call);
  return registers;
}

std::optional<Registers> InterruptedCalls::mend_socket_call(const Thread& thread,
                                                            const machine::SystemCall& call,
                                                            const Memory& memory,
                                                            const WriteMemory& write) const {
  const auto socket = static_cast<int>(call.arguments[0]);
  if (!is_socket(pid_, socket)) return std::nullopt;
  Registers registers = thread.registers;
  const std::optional<Clock::time_point> noted = noted_start(thread, memory);
  const Clock::time_point since =
      noted.value_or(Clock::now() - time_waited(thread.id).value_or(Duration()));
  if (noted &&
      has_timed_out(pid_, socket, known_call(call.number)->timeout, Clock::now() - since)) {
    machine::finish_system_call(registers, call.number == SYS_connect ? -EINPROGRESS : -EAGAIN);
    return registers;
  }
  leave_note(thread, since, write);
  machine::restart_system_call(registers, call);
  return registers;
}

}  // namespace biopsy
