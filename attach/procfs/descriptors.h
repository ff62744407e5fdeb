#pragma once

#include <map>
#include <optional>
#include <string>

namespace biopsy {

// What a process's descriptors lead to. Its tables of sockets are read once, on first use.
class Descriptors {
 public:
  explicit Descriptors(int pid) : pid_(pid) {}

  // "/var/log/app.log", "pipe:[123]", "tcp 127.0.0.1:80 to 127.0.0.1:5432"; empty if it is closed.
  std::string describe(int number);

 private:
  void read_sockets();

  int pid_;
  std::optional<std::map<std::string, std::string, std::less<>>> sockets_;  // by inode
};

}  // namespace biopsy
