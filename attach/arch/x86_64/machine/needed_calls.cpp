// The system calls that our code makes in a target, as a seccomp filter sees them.

#include <fcntl.h>
#include <linux/audit.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <ctime>

#include "attach/arch/machine.h"

namespace biopsy::machine {

// The numbers and flags are those of stub.S.
std::vector<NeededCall> system_calls_of_copy() {
  constexpr uint64_t kReaperFlags = 0x850f00;
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"clone", {56, {CLONE_UNTRACED}}},
          {"clone", {56, {kReaperFlags}}},
          {"wait4", {61, {1, 0, __WALL}}},
          {"kill", {62, {1, SIGKILL}}, true},  // of the copy, if no thread can be had to reap it
          {"exit", {60}},
          {"exit_group", {231}},
          {"getpid", {39}, true},
          {"nanosleep", {35, {1}}},
          {"close_range", {436, {0, ~0U}}, true},
          {"setsid", {112}, true},
          {"prctl", {157, {PR_SET_PTRACER}}, true},
          {"prctl", {157, {PR_SET_NAME, 1}}, true}};
}

std::vector<NeededCall> system_calls_in_place() {
  constexpr uint64_t kThreadFlags = 0x3d0f00;  // pthread_create's
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"rt_sigaction", {13, {SIGTERM, 0, 1, 8}}},
          {"mmap", {9, {0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, ~0U}}},
          {"pipe2", {293, {1}}},
          {"openat", {257, {static_cast<uint32_t>(AT_FDCWD), 1, O_CLOEXEC}}},
          {"munmap", {11, {1}}},
          {"clone", {56, {kThreadFlags, 1}}, true},
          {"clone3", {435, {1, 88}}, true}};
}

// Those of agent/plant.cpp, then those of the agent. As they stand, none has any effect.
std::vector<NeededCall> system_calls_of_hooks() {
  constexpr uint64_t kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"mmap", {9, {0, 0, PROT_READ | PROT_EXEC, kPrivate, ~0U}}},
          {"mmap", {9, {1, 0, PROT_READ | PROT_WRITE, kPrivate | MAP_FIXED, ~0U}}},
          {"mmap", {9, {0, 0, PROT_READ | PROT_WRITE, MAP_SHARED}}},
          {"mmap", {9, {1, 0, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED}}},
          {"madvise", {28, {1, 0, MADV_WIPEONFORK}}},
          {"munmap", {11, {1}}},
          {"memfd_create", {319, {1, MFD_CLOEXEC | MFD_ALLOW_SEALING}}},
          {"close", {3, {INT32_MAX}}},
          {"clock_gettime", {228, {CLOCK_MONOTONIC, 1}}, true},
          {"nanosleep", {35, {1}}, true},
          {"process_vm_readv", {310, {1, 1, 1, 1, 1}}, true}};
}

std::vector<NeededCall> system_calls_of_pipe() {
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"mmap", {9, {0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0U}}},
          {"pipe2", {293, {1, O_NONBLOCK | O_CLOEXEC}}},
          {"munmap", {11, {1}}},
          {"close", {3, {INT32_MAX}}}};
}

std::vector<NeededCall> system_calls_of_reaping() {
  return {{"rt_sigprocmask", {14, {SIG_SETMASK, 1, 0, 8}}},
          {"wait4", {61, {1, 0, WNOHANG | __WALL}}},
          {"rt_sigtimedwait", {128, {1, 0, 1, 8}}, true}};
}

NeededCall system_call_of_entry() {
  return {"tgkill", {234, {1, 1, SIGURG}}};
}

uint32_t audit_architecture() {
  return AUDIT_ARCH_X86_64;
}

}  // namespace biopsy::machine
