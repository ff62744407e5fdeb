#include "commands/watch/statsd.h"

#include <fmt/core.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"

namespace biopsy {
namespace {

constexpr size_t kLargestPacket = 1400;  // is not split on Ethernet
constexpr size_t kLongestPrefix = 200;

bool fits_a_name(unsigned char letter) {
  return letter < 128 &&
         (std::isalnum(letter) != 0 || letter == '.' || letter == '_' || letter == '-');
}

}  // namespace

Statsd::Statsd(std::string address, std::string prefix, Monitor& monitor)
    : address_(std::move(address)), prefix_(std::move(prefix)), monitor_(monitor) {
  if (prefix_.size() > kLongestPrefix || !std::ranges::all_of(prefix_, fits_a_name)) {
    throw UsageError(fmt::format("watch: \"{}\" cannot start the name of a metric.", prefix_),
                     "Give --prefix up to 200 letters, digits, dots, dashes and underscores.");
  }
  if (!prefix_.empty() && !prefix_.ends_with('.')) prefix_ += '.';

  const size_t colon = address_.rfind(':');
  std::string host = address_.substr(0, colon);
  const std::string port = colon == std::string::npos ? "" : address_.substr(colon + 1);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const uint64_t number = parse_unsigned(port).value_or(0);
  if (host.empty() || number == 0 || number > 65535) {
    throw UsageError(fmt::format("watch: --statsd takes HOST:PORT, not \"{}\".", address_),
                     "For example: --statsd 127.0.0.1:8125");
  }
  connect_to(host, port);
}

void Statsd::connect_to(const std::string& host, const std::string& port) {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), port.c_str(), &wanted, &found)) {
    return complain(fmt::format("{}; nothing will be sent", gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  // UDP cannot tell which of a host's addresses listens, and StatsD's own default is IPv4.
  const addrinfo* chosen = found;
  while (chosen->ai_family != AF_INET && chosen->ai_next != nullptr) chosen = chosen->ai_next;
  Descriptor opened(socket(chosen->ai_family, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!opened || connect(opened.number(), chosen->ai_addr, chosen->ai_addrlen) != 0) {
    return complain(describe_errno(errno) + "; nothing will be sent");
  }
  socket_ = std::move(opened);
}

void Statsd::send(const std::vector<std::string>& metrics) {
  std::string packet;
  for (const std::string& metric : metrics) {
    if (packet.size() + prefix_.size() + metric.size() >= kLargestPacket) {
      send_packet(std::exchange(packet, {}));
    }
    packet += (packet.empty() ? "" : "\n") + prefix_ + metric;
  }
  send_packet(packet);
}

// A refusal is the answer to an earlier packet, and keeps this one from being sent.
void Statsd::send_packet(const std::string& packet) {
  if (!socket_ || packet.empty()) return;
  for (int attempt = 0; attempt < 2; ++attempt) {
    if (::send(socket_.number(), packet.data(), packet.size(), MSG_NOSIGNAL) >= 0) return;
    complain(describe_errno(errno) + "; sending goes on");
  }
}

void Statsd::complain(const std::string& reason) {
  if (std::exchange(has_complained_, true)) return;
  monitor_.warn(fmt::format("StatsD at {} cannot be reached: {}.", address_, reason));
}

}  // namespace biopsy
