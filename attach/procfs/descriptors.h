#pragma once

#include <map>
#include <memory>
#include <string>

#include "base/duration.h"

namespace biopsy {

// What a process's descriptors lead to. A table of sockets takes milliseconds to read, so that
// happens only for a socket that is new, and not too often.
class Descriptors {
 public:
  explicit Descriptors(int pid) : pid_(pid) {}

  // "/var/log/app.log", "pipe:[123]", "tcp 127.0.0.1:80 to 127.0.0.1:5432"; empty if it is closed.
  std::string describe(int number) { return look_up(number).description; }

  // "127.0.0.1:5432"; empty for anything but a connected socket of the internet.
  std::string peer_of(int number) { return look_up(number).peer; }

 private:
  struct Facts {
    std::string description;
    std::string peer;
  };

  using Sockets = std::map<std::string, Facts, std::less<>>;  // by inode

  static std::shared_ptr<Sockets> sockets_in_use();
  Facts look_up(int number);
  void read_sockets(const std::string& protocol);

  int pid_;
  std::shared_ptr<Sockets> sockets_ = sockets_in_use();
  std::map<std::string, Clock::time_point> next_readings_;  // by protocol
};

}  // namespace biopsy
