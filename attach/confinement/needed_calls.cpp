#include "attach/confinement/needed_calls.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <ctime>

namespace biopsy {

// The flags are those of stub.S.
std::vector<NeededCall> system_calls_of_copy() {
  constexpr uint64_t kReaperFlags = 0x850f00;
  return {
      {"rt_sigprocmask", {SYS_rt_sigprocmask, {SIG_SETMASK, 1, 0, 8}}},
      {"clone", {SYS_clone, {CLONE_UNTRACED}}},
      {"clone", {SYS_clone, {kReaperFlags}}},
      {"wait4", {SYS_wait4, {1, 0, __WALL}}},
      {"kill", {SYS_kill, {1, SIGKILL}}, true},  // of the copy, if no thread can be had to reap it
      {"exit", {SYS_exit}},
      {"exit_group", {SYS_exit_group}},
      {"getpid", {SYS_getpid}, true},
      {"nanosleep", {SYS_nanosleep, {1}}},
      {"close_range", {SYS_close_range, {0, ~0U}}, true},
      {"setsid", {SYS_setsid}, true},
      {"prctl", {SYS_prctl, {PR_SET_PTRACER}}, true},
      {"prctl", {SYS_prctl, {PR_SET_NAME, 1}}, true}};
}

std::vector<NeededCall> system_calls_in_place() {
  constexpr uint64_t kThreadFlags = 0x3d0f00;  // pthread_create's
  return {{"rt_sigprocmask", {SYS_rt_sigprocmask, {SIG_SETMASK, 1, 0, 8}}},
          {"rt_sigaction", {SYS_rt_sigaction, {SIGTERM, 0, 1, 8}}},
          {"mmap", {SYS_mmap, {0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, ~0U}}},
          {"pipe2", {SYS_pipe2, {1}}},
          {"openat", {SYS_openat, {static_cast<uint32_t>(AT_FDCWD), 1, O_CLOEXEC}}},
          {"munmap", {SYS_munmap, {1}}},
          {"clone", {SYS_clone, {kThreadFlags, 1}}, true},
          {"clone3", {SYS_clone3, {1, 88}}, true}};
}

// Those of agent/plant.cpp, then those of the agent. As they stand, none has any effect.
std::vector<NeededCall> system_calls_of_hooks() {
  constexpr uint64_t kPrivate = MAP_PRIVATE | MAP_ANONYMOUS;
  return {{"rt_sigprocmask", {SYS_rt_sigprocmask, {SIG_SETMASK, 1, 0, 8}}},
          {"mmap", {SYS_mmap, {0, 0, PROT_READ | PROT_EXEC, kPrivate, ~0U}}},
          {"mmap", {SYS_mmap, {1, 0, PROT_READ | PROT_WRITE, kPrivate | MAP_FIXED, ~0U}}},
          {"mmap", {SYS_mmap, {0, 0, PROT_READ | PROT_WRITE, MAP_SHARED}}},
          {"mmap", {SYS_mmap, {1, 0, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED}}},
          {"madvise", {SYS_madvise, {1, 0, MADV_WIPEONFORK}}},
          {"munmap", {SYS_munmap, {1}}},
          {"memfd_create", {SYS_memfd_create, {1, MFD_CLOEXEC | MFD_ALLOW_SEALING}}},
          {"close", {SYS_close, {INT32_MAX}}},
          {"clock_gettime", {SYS_clock_gettime, {CLOCK_MONOTONIC, 1}}, true},
          {"nanosleep", {SYS_nanosleep, {1}}, true},
          {"process_vm_readv", {SYS_process_vm_readv, {1, 1, 1, 1, 1}}, true}};
}

std::vector<NeededCall> system_calls_of_pipe() {
  return {{"rt_sigprocmask", {SYS_rt_sigprocmask, {SIG_SETMASK, 1, 0, 8}}},
          {"mmap", {SYS_mmap, {0, 0, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~0U}}},
          {"pipe2", {SYS_pipe2, {1, O_NONBLOCK | O_CLOEXEC}}},
          {"munmap", {SYS_munmap, {1}}},
          {"close", {SYS_close, {INT32_MAX}}}};
}

std::vector<NeededCall> system_calls_of_reaping() {
  return {{"rt_sigprocmask", {SYS_rt_sigprocmask, {SIG_SETMASK, 1, 0, 8}}},
          {"wait4", {SYS_wait4, {1, 0, WNOHANG | __WALL}}},
          {"rt_sigtimedwait", {SYS_rt_sigtimedwait, {1, 0, 1, 8}}, true}};
}

NeededCall system_call_of_entry() {
  return {"tgkill", {SYS_tgkill, {1, 1, SIGURG}}};
}

}  // namespace biopsy
