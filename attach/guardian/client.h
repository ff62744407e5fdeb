#pragma once

#include <functional>
#include <string>

#include "attach/guardian/requests.h"
#include "base/monitor.h"

namespace biopsy::guardian {

// A command's guardian: a second process, in a session of its own, that does all the ptrace work.
// It cleans up even if the command is killed, and leaves waitpid to the debugger that we may be in.
class Client {
 public:
  // `executable` is the biopsy program.
  explicit Client(const std::string& executable);
  Client(const Client&) = delete;

  // Returns once the guardian has cleaned up.
  ~Client();

  // Gives the answer, or throws what the guardian reported. `on_event` gets what comes before
  // that, and may give a reply.
  using EventHandler = std::function<std::optional<Message>(Message&)>;
  template <typename Asked>
  auto request(const Asked& asked, Monitor& monitor, const EventHandler& on_event = {}) {
    return exchange(message_of(asked), monitor, on_event).template take<typename Asked::Answer>();
  }

  // Tells it that the command has seen to everything, so that it cleans nothing up.
  void dismiss();

 private:
  Message exchange(const Message& message, Monitor& monitor, const EventHandler& on_event);

  int pid_ = 0;
  Channel channel_{Descriptor()};
  int answers_due_ = 0;         // a request that Ctrl-C cut short is still answered
  std::exception_ptr failure_;  // after which the guardian has ended
};

}  // namespace biopsy::guardian
