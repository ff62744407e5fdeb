#pragma once

#include <string>
#include <vector>

#include "base/io/descriptor.h"
#include "base/monitor.h"

namespace biopsy {

// Sends metrics over UDP, and never waits. Whatever goes wrong out there costs one warning in all.
class Statsd {
 public:
  // Throws a UsageError unless `address` is HOST:PORT, and `prefix` can start a metric's name.
  Statsd(std::string address, std::string prefix, Monitor& monitor);

  void send(const std::vector<std::string>& metrics);

 private:
  void connect_to(const std::string& host, const std::string& port);
  void send_packet(const std::string& packet);
  void complain(const std::string& reason);

  std::string address_;
  std::string prefix_;
  Monitor& monitor_;
  Descriptor socket_;
  bool has_complained_ = false;
};

}  // namespace biopsy
