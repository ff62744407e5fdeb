#include "attach/guardian/copy/sandbox.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <cerrno>

namespace biopsy::guardian {
namespace {

using Kind = Ruling::Kind;

constexpr Ruling kAllow{Kind::kAllow};
constexpr Ruling kDeny{Kind::kAnswer, -EPERM};
constexpr int64_t kImaginaryChild = 0x3fffffff;  // above any real pid

bool only_reads(uint64_t open_flags) {
  return (open_flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == O_RDONLY;
}

bool reads_a_file(const machine::SystemCall& call) {
  switch (call.number) {
    case SYS_openat:
      return only_reads(call.arguments[2]);
    case SYS_fcntl:
      return call.arguments[1] == F_GETFL || call.arguments[1] == F_GETFD;
#ifdef SYS_open
    case SYS_open:
      return only_reads(call.arguments[1]);
    case SYS_stat:
    case SYS_readlink:
#endif
    case SYS_read:
    case SYS_pread64:
    case SYS_lseek:
    case SYS_fstat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_getcwd:
    case SYS_close:
      return true;
    default:
      return false;
  }
}

Ruling rule_on_futex(uint64_t operation) {
  switch (static_cast<int>(operation) & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
      return {Kind::kWait};
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return {Kind::kWake};
    default:
      return {Kind::kBlock};
  }
}

}  // namespace

Ruling rule_on(const machine::SystemCall& call, Caller caller, const CopyProcess& copy) {
  const auto& arguments = call.arguments;
  switch (call.number) {
    case SYS_mmap:
      return (arguments[3] & MAP_TYPE) == MAP_PRIVATE ? kAllow : kDeny;
    case SYS_mprotect:
    case SYS_mremap:
    case SYS_madvise:
      return copy.overlaps_shared_memory(Address(arguments[0]), arguments[1]) ? kDeny : kAllow;
    case SYS_munmap:
    case SYS_brk:
    case SYS_clock_gettime:
    case SYS_clock_getres:
    case SYS_gettimeofday:
    case SYS_getrusage:
    case SYS_getrandom:
    case SYS_getpid:
    case SYS_gettid:
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid:
    case SYS_sysinfo:
    case SYS_sched_getaffinity:
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_rt_sigreturn:
      return kAllow;

    case SYS_futex:
      return rule_on_futex(arguments[1]);
    case SYS_sched_yield:
      return {Kind::kYield};
    case SYS_exit:
      return caller == Caller::kProgram ? Ruling{Kind::kEnd} : kDeny;

    // A runtime makes these while it holds its locks, and aborts if they fail.
    case SYS_write:
      return {Kind::kAnswer, static_cast<int64_t>(arguments[2])};
    case SYS_clone:
    case SYS_clone3:
      return {Kind::kAnswer, kImaginaryChild};
    case SYS_tgkill:
    case SYS_tkill:
    case SYS_timer_settime:
    case SYS_epoll_ctl:
    case SYS_prctl:
    case SYS_sigaltstack:
    case SYS_set_robust_list:
    case SYS_rseq:
      return {Kind::kAnswer, 0};

    default:
      if (caller == Caller::kProgram) return {Kind::kBlock};
      return reads_a_file(call) ? kAllow : kDeny;
  }
}

bool unmaps_own_stack(const Registers& registers) {
  return registers.system_call == SYS_munmap &&
         registers.stack_pointer().value() - registers.call_argument(0) <
             registers.call_argument(1);
}

}  // namespace biopsy::guardian
