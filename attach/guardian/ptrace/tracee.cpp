#include "attach/guardian/ptrace/tracee.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

#include "attach/arch/machine.h"
#include "attach/procfs/proc.h"

namespace biopsy::guardian {
namespace {

template <typename Where, typename Data>
void request(__ptrace_request what, int id, Where where, Data data) {
  if (ptrace(what, id, where, data) == 0) return;
  if (errno == ESRCH) throw TraceeGone();
  throw Error(fmt::format("the kernel refused ptrace request {:#x} for thread {}: {}.",
                          static_cast<unsigned>(what), id, describe_errno(errno)));
}

size_t transfer_set(__ptrace_request what, int id, long set, const void* bytes, size_t count) {
  iovec span{const_cast<void*>(bytes), count};
  request(what, id, set, &span);
  return span.iov_len;
}

}  // namespace

bool Tracee::seize(IfWeDie fate) const {
  // Without TRACESYSGOOD, our death during a system call stop would send the thread SIGTRAP.
  const long options = PTRACE_O_TRACESYSGOOD | (fate == IfWeDie::kKillIt ? PTRACE_O_EXITKILL : 0);
  return ptrace(PTRACE_SEIZE, id_, nullptr, options) == 0;
}

// These three let a thread that has just been killed go unremarked: its exit is the next event.
void Tracee::interrupt() const {
  ptrace(PTRACE_INTERRUPT, id_, nullptr, nullptr);
}

void Tracee::resume(Until until, int signal) const {
  ptrace(until == Until::kSignal ? PTRACE_CONT : PTRACE_SYSCALL, id_, nullptr, long{signal});
}

void Tracee::detach() const {
  ptrace(PTRACE_DETACH, id_, nullptr, nullptr);
}

std::optional<Tracee::Event> Tracee::poll_event() const {
  using Kind = Event::Kind;
  siginfo_t info{};
  if (waitid(P_PID, id_, &info, WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) != 0) {
    return Event{Kind::kExited};
  }
  if (info.si_pid == 0) return std::nullopt;
  if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED) {
    waitpid(id_, nullptr, WNOHANG | __WALL);
    return Event{Kind::kExited, info.si_code == CLD_EXITED ? 0 : info.si_status};
  }
  if (info.si_status >> 8 == PTRACE_EVENT_STOP) return Event{Kind::kInterrupted};
  if (info.si_status == (SIGTRAP | 0x80)) return Event{Kind::kSystemCall};
  return Event{Kind::kSignal, info.si_status};
}

std::optional<Tracee::Event> Tracee::wait_event(Clock::time_point deadline) const {
  for (;;) {
    if (const auto event = poll_event()) return event;
    if (Clock::now() >= deadline) return std::nullopt;
    wait_for_any_tracee(deadline);
  }
}

Registers Tracee::registers() const {
  return machine::read_registers(std::bind_front(transfer_set, PTRACE_GETREGSET, id_), *this);
}

void Tracee::set_registers(const Registers& registers) const {
  machine::write_registers(registers, std::bind_front(transfer_set, PTRACE_SETREGSET, id_));
}

std::string Tracee::vector_registers() const {
  std::string bytes(machine::kMostVectorBytes, '\0');
  bytes.resize(transfer_set(PTRACE_GETREGSET, id_, machine::vector_register_set(), bytes.data(),
                            bytes.size()));
  return bytes;
}

// Most of the area is for registers that few programs use, and fresh memory for that of a thousand
// threads would be a third of their pause.
std::string Tracee::vector_registers_in_use() const {
  static constexpr std::array<char, 256> kZeros{};
  std::array<char, machine::kMostVectorBytes> all;
  std::string_view bytes(
      all.data(),
      transfer_set(PTRACE_GETREGSET, id_, machine::vector_register_set(), all.data(), all.size()));
  while (bytes.ends_with({kZeros.data(), kZeros.size()})) bytes.remove_suffix(kZeros.size());
  return std::string(bytes);
}

void Tracee::set_vector_registers(const std::string& bytes) const {
  transfer_set(PTRACE_SETREGSET, id_, machine::vector_register_set(), bytes.data(), bytes.size());
}

uint64_t Tracee::signal_mask() const {
  uint64_t mask = 0;
  request(PTRACE_GETSIGMASK, id_, sizeof mask, &mask);
  return mask;
}

void Tracee::set_signal_mask(uint64_t mask) const {
  request(PTRACE_SETSIGMASK, id_, sizeof mask, &mask);
}

Address Tracee::fault_address() const {
  siginfo_t info{};
  request(PTRACE_GETSIGINFO, id_, nullptr, &info);
  return Address(reinterpret_cast<uint64_t>(info.si_addr));
}

std::optional<siginfo_t> Tracee::signal_info() const {
  siginfo_t info{};
  return ptrace(PTRACE_GETSIGINFO, id_, nullptr, &info) == 0 ? std::optional(info) : std::nullopt;
}

void Tracee::set_signal_info(const siginfo_t& info) const {
  request(PTRACE_SETSIGINFO, id_, nullptr, &info);
}

size_t Tracee::read_some(Address address, std::span<std::byte> into) const {
  const size_t count = proc::read_memory(id_, address, into);
  if (count < into.size() && errno == ESRCH) throw TraceeGone();
  return count;
}

void Tracee::write(Address address, std::string_view bytes) const {
  while (!bytes.empty()) {
    const size_t skipped = address.value() % sizeof(long);
    const size_t count = std::min(bytes.size(), sizeof(long) - skipped);
    const uint64_t aligned = address.value() - skipped;
    long word = count == sizeof word ? 0 : ptrace(PTRACE_PEEKDATA, id_, aligned, nullptr);
    std::memcpy(reinterpret_cast<char*>(&word) + skipped, bytes.data(), count);
    if (ptrace(PTRACE_POKEDATA, id_, aligned, word) != 0) {
      if (errno == ESRCH) throw TraceeGone();
      throw Error("the memory at " + to_string(address) + " cannot be written.");
    }
    address = address + count;
    bytes.remove_prefix(count);
  }
}

void wait_for_any_tracee(Clock::time_point deadline) {
  sigset_t child;
  sigemptyset(&child);
  sigaddset(&child, SIGCHLD);
  const timespec timeout = as_timespec(deadline - Clock::now());
  sigtimedwait(&child, nullptr, &timeout);
}

}  // namespace biopsy::guardian
