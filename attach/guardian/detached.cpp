#include "attach/guardian/detached.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/error.h"
#include "base/io/descriptor.h"

namespace biopsy {

int start_detached(const std::string& executable, const Detached& detached) {
  std::vector<char*> words;
  for (const std::string& word : detached.words) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);

  // What was preloaded into a debugger is meant for that alone.
  std::vector<char*> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    if (!std::string_view(*each).starts_with("LD_PRELOAD=")) variables.push_back(*each);
  }
  variables.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  const int first_unused = kFirstPassedDescriptor + static_cast<int>(detached.descriptors.size());
  std::vector<Descriptor> copies;  // out of the way of the numbers that they are to get
  int error = 0;
  for (const int descriptor : detached.descriptors) {
    const int number = kFirstPassedDescriptor + static_cast<int>(copies.size());
    if (!copies.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, first_unused))) error = errno;
    posix_spawn_file_actions_adddup2(&files, copies.back().number(), number);
  }
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (!detached.shares_standard_error) {
      posix_spawn_file_actions_addopen(&files, standard, "/dev/null", O_RDWR, 0);
    } else if (standard != STDERR_FILENO) {  // a bare root may have no /dev/null
      posix_spawn_file_actions_addclose(&files, standard);
    }
  }
  posix_spawn_file_actions_addclosefrom_np(&files, first_unused);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  int pid = 0;
  if (error == 0) {
    error =
        posix_spawn(&pid, executable.c_str(), &files, &attributes, words.data(), variables.data());
  }
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return pid;
  throw Error(fmt::format("cannot start {}: {}.", executable, describe_errno(error)),
              error == ENOENT
                  ? "The debugger plugins need the biopsy executable in their own folder."
                  : "");
}

int wait_for_detached(int pid) {
  int status = 0;
  while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
  }
  return status;
}

void become_detached(const char* name) {
  prctl(PR_SET_NAME, name);
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);  // which would not even be pending if it were ignored
}

}  // namespace biopsy
