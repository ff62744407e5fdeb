#include "attach/launch/child.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "attach/arch/machine.h"
#include "attach/guardian/ptrace/tracee.h"
#include "attach/launch/spawn.h"
#include "attach/procfs/proc.h"

namespace biopsy {
namespace {

constexpr Duration kTimeToShutDown = std::chrono::seconds(5);

// Gives the far end.
Descriptor connect(Descriptor& near) {
  int ends[2] = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw Error("cannot start a program: " + describe_errno(errno) + ".");
  }
  near = Descriptor(ends[0]);
  return Descriptor(ends[1]);
}

void kill_and_reap(int pid) {
  kill(pid, SIGKILL);
  while (waitpid(pid, nullptr, __WALL) < 0 && errno == EINTR) {
  }
}

}  // namespace

Child::Child(const Program& program, Monitor& monitor) : monitor_(monitor) {
  machine::require_supported();
  const std::string& name = program.words.at(0);
  pid_ = spawn_traced(program, connect(barrier_socket_), connect(lease_));
  try {
    require_64_bits(name);
    barrier_ = install_barrier(pid_);
    await_arrival(name);
  } catch (const guardian::TraceeGone&) {
    waitpid(pid_, nullptr, WNOHANG);
    throw Error(name + " was killed as it started.");
  } catch (...) {
    end();
    throw;
  }
}

void Child::require_64_bits(const std::string& name) const {
  const Descriptor file(open(proc::path(pid_, "exe").c_str(), O_RDONLY | O_CLOEXEC));
  char width = 0;
  if (pread(file.number(), &width, 1, EI_CLASS) == 1 && width != ELFCLASS64) {
    throw Error(name + " is a 32-bit program, and biopsy reads only 64-bit ones.");
  }
}

void Child::await_arrival(const std::string& name) {
  constexpr int kCheckMilliseconds = 50;
  pollfd arrival{barrier_socket_.number(), POLLIN};
  while (poll(&arrival, 1, kCheckMilliseconds) <= 0) monitor_.check();
  int64_t holder = 0;
  if (read(barrier_socket_.number(), &holder, sizeof holder) != sizeof holder) {
    monitor_.check();
    await_exit(kTimeToShutDown);
    const auto status = exit_status();
    throw Error(
        status ? fmt::format("{} exited with status {} while it was being loaded.", name, *status)
               : name + " did not reach its entry point.",
        "Check that it runs without biopsy.");
  }
  if (holder < 0) {
    throw Error(fmt::format("cannot start a second process beside {}: {}.", name,
                            describe_errno(static_cast<int>(-holder))),
                "Raise the limit on processes.");
  }
  holder_ = static_cast<int>(holder);
}

std::optional<int> Child::exit_status() const {
  siginfo_t info{};
  if (waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid == 0) {
    return std::nullopt;
  }
  return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

// The barrier's page is gone then. A process that is exiting or closed to us fails in other ways.
bool Child::has_execed() const {
  if (has_execed_) return true;
  std::string found(barrier_.code.size(), '\0');
  const size_t count =
      proc::read_memory(pid_, barrier_.address, std::as_writable_bytes(std::span(found)));
  if (count == found.size() ? found != barrier_.code : errno == EFAULT) has_execed_ = true;
  return has_execed_;
}

bool Child::await_exit(Duration patience) const {
  for (const auto deadline = Clock::now() + patience; !exit_status(); usleep(2000)) {
    if (Clock::now() > deadline) return false;
  }
  return true;
}

// One that was never released has done nothing yet, so it has nothing to finish.
void Child::end() {
  if (holder_ != 0) kill_and_reap(holder_);
  if (!barrier_socket_ && !exit_status()) {
    monitor_.warn(fmt::format("process {} is still running; ending it with SIGTERM.", pid_));
    kill(pid_, SIGTERM);
    kill(pid_, SIGCONT);
    if (!await_exit(kTimeToShutDown)) {
      return monitor_.warn(fmt::format("process {} has not ended after {}, and is left running.",
                                       pid_, format_duration(kTimeToShutDown)));
    }
  }
  kill_and_reap(pid_);
}

}  // namespace biopsy
