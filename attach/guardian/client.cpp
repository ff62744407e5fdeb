#include "attach/guardian/client.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "target/copy.h"

namespace biopsy::guardian {
namespace {

constexpr auto kCancelCheckInterval = std::chrono::milliseconds(50);

// An errno, or 0.
int spawn(const std::string& executable, const Descriptor& socket, int& pid) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, socket.number(), kChannelDescriptor);
  posix_spawn_file_actions_addclose(&files, STDIN_FILENO);
  posix_spawn_file_actions_addclose(&files, STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&files, kChannelDescriptor + 1);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  char* const arguments[] = {const_cast<char*>(kProcessName), nullptr};
  const int error = posix_spawn(&pid, executable.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  return error;
}

template <typename Failure>
[[noreturn]] void fail(Message& answer) {
  const auto what = answer.take<std::string>();
  throw Failure(what, answer.take<std::string>());
}

}  // namespace

Client::Client(const std::string& executable) {
  int ends[2] = {-1, -1};
  int error = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0 ? 0 : errno;
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor theirs(ends[1]);
  if (error == 0) error = spawn(executable, theirs, pid_);
  if (error != 0) {
    throw Error(fmt::format("cannot start {}: {}.", executable, describe_errno(error)),
                "The debugger plugins need the biopsy executable in their own folder.");
  }
}

Client::~Client() {
  channel_.close();
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

Message Client::request(const Message& message, Monitor& monitor, const EventHandler& on_event) {
  try {
    channel_.send(message);
    for (;;) {
      while (!channel_.is_ready(kCancelCheckInterval)) monitor.check();
      Message answer = channel_.receive();
      if (answer.kind() == Kind::kDone) return answer;
      if (answer.kind() == Kind::kFailed) fail<Error>(answer);
      if (answer.kind() == Kind::kCopyFailed) fail<CopyFailed>(answer);
      if (answer.kind() == Kind::kUnsafe) fail<Unsafe>(answer);
      if (const auto reply = on_event(answer)) channel_.send(*reply);
    }
  } catch (const HungUp&) {
    throw Error("biopsy's guardian process was killed. The target carries on.",
                "Run the command again.");
  }
}

}  // namespace biopsy::guardian
