#include "ruby/fibers/system_call.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include <cerrno>

namespace biopsy::ruby {
namespace {

std::optional<Duration> time_at(const Memory& memory, uint64_t address) {
  constexpr uint64_t kMostSeconds = 1ULL << 32;
  const auto time = memory.try_read<timespec>(Address(address));
  if (!time || static_cast<uint64_t>(time->tv_sec) > kMostSeconds ||
      static_cast<uint64_t>(time->tv_nsec) > 1'000'000'000) {
    return std::nullopt;
  }
  return std::chrono::seconds(time->tv_sec) + Duration(time->tv_nsec);
}

}  // namespace

std::optional<SystemCall> system_call_of(const Registers& registers, const Memory& memory) {
  if (static_cast<int64_t>(registers.orig_rax) < 0) return std::nullopt;
  // EINTR, or one of the kernel's own codes for a call that it will make again.
  const auto error = -static_cast<int64_t>(registers.rax);
  SystemCall call{.is_blocked = error == EINTR || (error >= 512 && error <= 516)};
  switch (registers.orig_rax) {
    case SYS_read:
    case SYS_write:
    case SYS_writev:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_flock:
      call.descriptor = static_cast<int>(registers.rdi);
      call.is_untimed = true;
      call.is_file_lock = registers.orig_rax == SYS_flock;
      break;
    case SYS_wait4:
    case SYS_waitid:
      call.is_untimed = true;
      break;
    case SYS_poll:
      call.is_untimed = static_cast<int>(registers.rdx) < 0;
      break;
    case SYS_ppoll:
      // The kernel writes back what is left of the timeout when a stop interrupts the call.
      call.time_left = time_at(memory, registers.rdx);
      call.is_untimed = registers.rdx == 0;
      break;
    case SYS_futex:
    case SYS_restart_syscall:  // after an earlier stop; the arguments are still in place
      if (static_cast<uint32_t>(registers.rsi) == FUTEX_WAIT_BITSET_PRIVATE &&
          static_cast<uint32_t>(registers.r9) == FUTEX_BITSET_MATCH_ANY) {
        call.deadline = time_at(memory, registers.r10);
      }
      if (static_cast<uint32_t>(registers.rsi) == FUTEX_WAIT_PRIVATE) {  // as musl waits
        call.most_left = time_at(memory, registers.r10);
      }
      // Of the calls that are restarted so, only poll() may have no time limit, which is -1.
      call.is_untimed = registers.orig_rax == SYS_futex ? registers.r10 == 0
                                                        : !call.deadline && !call.most_left &&
                                                              static_cast<int>(registers.rdx) == -1;
      break;
    default:
      break;
  }
  return call;
}

}  // namespace biopsy::ruby
