#include "attach/guardian/client.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <sysexits.h>

#include <cerrno>

#include "attach/guardian/detached.h"
#include "target/copy.h"

namespace biopsy::guardian {
namespace {

constexpr auto kCancelCheckInterval = std::chrono::milliseconds(50);

template <typename Failure>
std::exception_ptr failure_in(Message& answer) {
  const auto what = answer.take<std::string>();
  return std::make_exception_ptr(Failure(what, answer.take<std::string>()));
}

}  // namespace

Client::Client(const std::string& executable) {
  int ends[2] = {-1, -1};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    throw Error("cannot start " + executable + ": " + describe_errno(errno) + ".");
  }
  channel_ = Channel(Descriptor(ends[0]));
  const Descriptor theirs(ends[1]);
  pid_ = start_detached(
      executable,
      {.words = {kProcessName}, .descriptors = {theirs.number()}, .shares_standard_error = true});
}

Client::~Client() {
  channel_.close();
  wait_for_detached(pid_);
}

void Client::dismiss() {
  try {
    channel_.send(Message(Kind::kDismiss));
  } catch (const HungUp&) {
    return;
  }
}

Message Client::exchange(const Message& message, Monitor& monitor, const EventHandler& on_event) {
  try {
    channel_.send(message);
    ++answers_due_;
    for (;;) {
      while (!channel_.is_ready(kCancelCheckInterval)) monitor.check();
      Message answer = channel_.receive();
      if (answer.kind() == Kind::kDone) {
        if (--answers_due_ == 0) return answer;
        continue;
      }
      if (answer.kind() == Kind::kFailed) failure_ = failure_in<Error>(answer);
      if (answer.kind() == Kind::kCopyFailed) failure_ = failure_in<CopyFailed>(answer);
      if (answer.kind() == Kind::kUnsafe) failure_ = failure_in<Unsafe>(answer);
      if (failure_) std::rethrow_exception(failure_);
      if (const auto reply = on_event(answer)) channel_.send(*reply);
    }
  } catch (const HungUp&) {
    if (failure_) std::rethrow_exception(failure_);  // the caller has tried another way since
    if (siginfo_t end{}; waitid(P_PID, pid_, &end, WEXITED | WNOWAIT | __WALL) == 0 &&
                         end.si_code == CLD_EXITED && end.si_status == EX_TEMPFAIL) {
      throw Unsafe(
          "the single executable has to unpack itself a second time for this, and too little "
          "memory is free in its cgroup.",
          "Run it from the host or a sidecar, or install the package, which needs less.");
    }
    throw Error("biopsy's guardian process was killed. The target carries on.",
                "Run the command again.");
  }
}

}  // namespace biopsy::guardian
