#include "attach/procfs/descriptors.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "attach/procfs/proc.h"
#include "attach/procfs/sockets.h"
#include "base/io/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

// From "0100007F:1F90", which is words in the machine's byte order, and a port.
std::string endpoint(std::string_view listed) {
  const size_t colon = listed.find(':');
  std::array<uint32_t, 4> words{};
  for (size_t i = 0; i < std::min(colon / 8, words.size()); ++i) {
    words[i] = parse_unsigned(listed.substr(i * 8, 8), 16).value_or(0);
  }
  return proc::spell_endpoint(colon == 8 ? AF_INET : AF_INET6, words.data(),
                              parse_unsigned(listed.substr(colon + 1), 16).value_or(0));
}

// The kernel names a socket's protocol "TCP", "UDPv6", "UNIX-STREAM" and so on.
std::vector<std::string> tables_of(const std::string& socket) {
  std::array<char, 32> bytes{};
  getxattr(socket.c_str(), "system.sockprotoname", bytes.data(), bytes.size() - 1);
  const std::string_view name(bytes.data());
  if (name.empty()) return {"tcp", "tcp6", "udp", "udp6", "unix"};
  if (name.starts_with("UNIX")) return {"unix"};
  return {std::string(name.starts_with("UDP") ? "udp" : "tcp") + (name.ends_with("v6") ? "6" : "")};
}

}  // namespace

// No two sockets of a machine have one inode, so the workers of a cluster can share a reading. It
// goes with the last target.
std::shared_ptr<Descriptors::Sockets> Descriptors::sockets_in_use() {
  thread_local std::weak_ptr<Sockets> in_use;
  std::shared_ptr<Sockets> sockets = in_use.lock();
  if (!sockets) in_use = sockets = std::make_shared<Sockets>();
  return sockets;
}

Descriptors::Facts Descriptors::look_up(int number) {
  constexpr std::string_view kSocket = "socket:[";
  std::string link(PATH_MAX, '\0');
  const ssize_t length =
      readlink(proc::descriptor_path(pid_, number).c_str(), link.data(), link.size());
  link.resize(std::max<ssize_t>(length, 0));
  if (!link.starts_with(kSocket)) return {link};

  const std::string inode = link.substr(kSocket.size(), link.size() - kSocket.size() - 1);
  if (!sockets_->contains(inode)) {
    constexpr int kRest = 10;
    constexpr size_t kMostKept = 1 << 18;
    for (const std::string& protocol : tables_of(proc::descriptor_path(pid_, number))) {
      const auto began = Clock::now();
      if (began < next_readings_[protocol]) continue;
      if (sockets_->size() > kMostKept) sockets_->clear();
      read_sockets(protocol);
      next_readings_[protocol] = began + (Clock::now() - began) * kRest;
    }
  }
  const auto found = sockets_->find(inode);
  return found != sockets_->end() ? found->second : Facts{link};
}

void Descriptors::read_sockets(const std::string& protocol) {
  const auto add = [&](std::string_view inode, const std::string& own, const std::string& peer) {
    const std::string name = protocol.substr(0, 3);
    sockets_->insert_or_assign(std::string(inode),
                               peer.ends_with(":0")
                                   ? Facts{fmt::format("{} listening on {}", name, own)}
                                   : Facts{fmt::format("{} {} to {}", name, own, peer), peer});
  };
  if (protocol.starts_with("tcp") && proc::list_tcp_sockets(pid_, protocol == "tcp6", add)) return;

  const std::string table = read_whole_file(proc::path(pid_, "net/" + protocol)).value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const auto words = split(line, ' ');
    if (protocol == "unix" && words.size() >= 7) {
      sockets_->emplace(words[6],
                        Facts{words.size() > 7 ? fmt::format("unix {}", words[7]) : "unix socket"});
    } else if (words.size() >= 10 && words[0].ends_with(':')) {
      add(words[9], endpoint(words[1]), endpoint(words[2]));
    }
  }
}

}  // namespace biopsy
