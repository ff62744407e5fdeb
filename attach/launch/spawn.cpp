#include "attach/launch/spawn.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "attach/launch/start_barrier.h"

namespace biopsy {
namespace {

// Any other exit code of a child that has not reached its exec is an errno.
constexpr int kTracingRefused = 255;

// Raw calls, since the C library protects two signals of its own.
void reset_signals() {
  const uint64_t all_but_trap = ~(uint64_t{1} << (SIGTRAP - 1));
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &all_but_trap, nullptr, sizeof all_but_trap);
  const struct sigaction by_default {};
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, &by_default, nullptr, sizeof all_but_trap);
  }
}

[[noreturn]] void become(char* const* words, bool prints_to_stderr, int barrier, int lease) {
  reset_signals();
  // By way of higher numbers, since either may have the number that the other is to get.
  barrier = fcntl(barrier, F_DUPFD, StartBarrier::kLeaseDescriptor + 1);
  lease = fcntl(lease, F_DUPFD, StartBarrier::kLeaseDescriptor + 1);
  if (dup2(barrier, StartBarrier::kDescriptor) < 0 ||
      dup2(lease, StartBarrier::kLeaseDescriptor) < 0)
    _exit(errno);
  closefrom(StartBarrier::kLeaseDescriptor + 1);
  if (prints_to_stderr) dup2(STDERR_FILENO, STDOUT_FILENO);
  prctl(PR_SET_PTRACER, getppid());  // Yama would refuse the guardian, which is only its sibling
  if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(kTracingRefused);
  execvp(words[0], words);
  _exit(errno);
}

Error cannot_start(const std::string& name, int error) {
  if (error == kTracingRefused) {
    return Error(fmt::format("cannot start {}: we may not trace our own child.", name),
                 "See what forbids it with: biopsy doctor");
  }
  const bool was_sought = name.find('/') == std::string::npos;
  return Error(fmt::format("cannot start {}: {}.", name, describe_errno(error)),
               error == ENOENT && was_sought ? "It is not on PATH; a file here is ./" + name
               : error == ENOENT ? "Check the path, and that of its interpreter if it is a script."
               : error == EACCES ? "Check that it is a file that you may execute."
                                 : "");
}

}  // namespace

int spawn_traced(const Program& program, const Descriptor& barrier, const Descriptor& lease) {
  std::vector<char*> words;
  words.reserve(program.words.size() + 1);
  for (const std::string& word : program.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  std::signal(SIGCHLD, SIG_DFL);  // if our parent left it ignored, there would be no exit status
  const int pid = fork();
  if (pid < 0) throw cannot_start(program.words[0], errno);
  if (pid == 0) become(words.data(), program.prints_to_stderr, barrier.number(), lease.number());
  for (int status = 0;; ptrace(PTRACE_CONT, pid, nullptr, nullptr)) {
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    if (!WIFSTOPPED(status)) {
      throw cannot_start(program.words[0], WIFEXITED(status) ? WEXITSTATUS(status) : EINTR);
    }
    if (WSTOPSIG(status) == SIGTRAP) return pid;
  }
}

}  // namespace biopsy
