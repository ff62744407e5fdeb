#include "attach/procfs/descriptors.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <climits>

#include "attach/procfs/proc.h"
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
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(colon == 8 ? AF_INET : AF_INET6, words.data(), text.data(), text.size());
  const uint64_t port = parse_unsigned(listed.substr(colon + 1), 16).value_or(0);
  return colon == 8 ? fmt::format("{}:{}", text.data(), port)
                    : fmt::format("[{}]:{}", text.data(), port);
}

}  // namespace

std::string Descriptors::describe(int number) {
  constexpr std::string_view kSocket = "socket:[";
  std::string link(PATH_MAX, '\0');
  const ssize_t length =
      readlink(proc::descriptor_path(pid_, number).c_str(), link.data(), link.size());
  link.resize(std::max<ssize_t>(length, 0));
  if (!link.starts_with(kSocket)) return link;

  if (!sockets_) read_sockets();
  const auto found = sockets_->find(link.substr(kSocket.size(), link.size() - kSocket.size() - 1));
  return found != sockets_->end() ? found->second : link;
}

void Descriptors::read_sockets() {
  sockets_.emplace();
  for (const std::string_view protocol : {"tcp", "tcp6", "udp", "udp6", "unix"}) {
    const std::string table =
        read_whole_file(proc::path(pid_, fmt::format("net/{}", protocol))).value_or("");
    for (const std::string_view line : split(table, '\n')) {
      const auto words = split(line, ' ');
      if (protocol == "unix" && words.size() >= 7) {
        sockets_->emplace(words[6],
                          words.size() > 7 ? fmt::format("unix {}", words[7]) : "unix socket");
      } else if (words.size() >= 10 && words[0].ends_with(':')) {
        const std::string_view name = protocol.substr(0, 3);
        sockets_->emplace(
            words[9],
            words[2].ends_with(":0000")
                ? fmt::format("{} listening on {}", name, endpoint(words[1]))
                : fmt::format("{} {} to {}", name, endpoint(words[1]), endpoint(words[2])));
      }
    }
  }
}

}  // namespace biopsy
