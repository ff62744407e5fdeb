#include "attach/tracing/relay.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "attach/proc.h"
#include "attach/tracing/pump.h"
#include "base/numbers.h"

namespace biopsy::tracing {
namespace {

constexpr int kMemoryDescriptor = 3;
constexpr int kOutputDescriptor = 4;
constexpr useconds_t kRetryMicroseconds = 200'000;
constexpr int kMostStops = 50;

bool try_to_close(int pid, const Entry& entry, const LateWriters& late_writers) {
  const guardian::Subject subject{pid, {.check_seccomp = entry.check_seccomp}, entry.stub};
  const guardian::StoppedProcess stopped(pid, subject.longest_stop());
  if (!late_writers.are_gone(stopped.threads(), stopped.tracees().front())) return false;
  close_pipe_in(stopped, subject, entry.pipe);
  return true;
}

// Unless a command does. That takes a stop, and so waits for a debugger to let go.
void close_pipe_when_free(const Ledger& ledger, const Entry& ours) {
  const LateWriters late_writers(ledger.pid(), ours.pipe.write_end);
  for (int stops = 0; stops < kMostStops; usleep(kRetryMicroseconds)) {
    if (!ledger.word_at(ours.places.handle) || !ours.pipe.is_open_in(ledger.pid())) return;
    if (!ledger.try_lock(Ledger::Lock::kSwitching)) continue;
    const auto entry = ledger.load();
    if (!entry || entry->is_on || entry->run != ours.run) return;
    if (proc::status(ledger.pid()).number("TracerPid") == 0U) {
      ++stops;
      if (try_to_close(ledger.pid(), ours, late_writers)) return;
    }
    ledger.unlock(Ledger::Lock::kSwitching);
  }
}

}  // namespace

void start_relay(const std::string& executable, const Ledger& ledger, const Descriptor& output) {
  // Out of the way of the numbers that they are to get.
  const Descriptor memory(fcntl(ledger.memory().number(), F_DUPFD_CLOEXEC, kOutputDescriptor + 1));
  const Descriptor lines(fcntl(output.number(), F_DUPFD_CLOEXEC, kOutputDescriptor + 1));
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, memory.number(), kMemoryDescriptor);
  posix_spawn_file_actions_adddup2(&files, lines.number(), kOutputDescriptor);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&files, kOutputDescriptor + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  std::string target = std::to_string(ledger.pid());
  char* const arguments[] = {const_cast<char*>(kRelayName), target.data(), nullptr};
  int pid = 0;
  const int error = posix_spawn(&pid, executable.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) {
    throw Error(fmt::format("cannot start {}: {}.", executable, describe_errno(error)));
  }
  int status = 0;  // and so it stays if a debugger reaps it first
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  if (status != 0) {
    throw Error(fmt::format("cannot relay the trace of process {}.", ledger.pid()),
                "Run biopsy as root, or as the user that the process runs as.");
  }
}

int relay(std::string_view pid) {
  prctl(PR_SET_NAME, kRelayName);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  try {
    const Ledger ledger(static_cast<int>(parse_unsigned(pid).value_or(0)),
                        Descriptor(kMemoryDescriptor));
    std::optional<Entry> entry = ledger.load();
    if (!entry || chdir("/") != 0) return 1;
    Pump pump(ledger, *entry);
    if (const int child = fork(); child != 0) _exit(child < 0 ? 1 : 0);
    pump.run(Descriptor(kOutputDescriptor));
    close_pipe_when_free(ledger, *entry);
  } catch (const std::exception&) {  // the entry tells the next command what is left to do
    _exit(1);
  }
  _exit(0);  // the outlet's thread may still be there
}

}  // namespace biopsy::tracing
