#include "attach/procfs/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <set>
#include <thread>

#include "attach/procfs/proc.h"

namespace biopsy::proc {
namespace {

// A socket stays in the namespace in which it was made, so only a thread has to go there.
Descriptor open_diagnostics(int pid) {
  const auto open_here = [] {
    return Descriptor(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  };
  if (shares_namespace(pid, "net")) return open_here();
  const Descriptor space(open(path(pid, "ns/net").c_str(), O_RDONLY | O_CLOEXEC));
  Descriptor made;
  try {
    std::thread([&] {
      if (setns(space.number(), CLONE_NEWNET) == 0) made = open_here();
    }).join();
  } catch (const std::system_error&) {
    return {};  // we are at a limit of tasks
  }
  return made;
}

template <typename T>
T start_of(std::string_view bytes) {
  T value{};
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

std::string_view after(std::string_view bytes, size_t length) {
  return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

std::string_view attribute(std::string_view all, uint16_t type) {
  while (all.size() >= sizeof(nlattr)) {
    const auto header = start_of<nlattr>(all);
    if (header.nla_len < sizeof header) break;
    if (header.nla_type == type) return all.substr(sizeof header, header.nla_len - sizeof header);
    all = after(all, header.nla_len);
  }
  return {};
}

// Calls `visit` with each socket's record and its attributes. False if the kernel will not tell.
template <typename Record, typename Query>
bool dump(const Descriptor& link, const Query& query, const auto& visit) {
  struct Message {
    nlmsghdr header;
    Query query;
  };
  const Message message{{sizeof(Message), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST | NLM_F_DUMP}, query};
  if (send(link.number(), &message, sizeof message, 0) < 0) return false;
  for (std::string buffer(1 << 15, '\0');;) {
    const ssize_t length = TEMP_FAILURE_RETRY(recv(link.number(), buffer.data(), buffer.size(), 0));
    if (length <= 0) return false;
    for (std::string_view rest(buffer.data(), length); !rest.empty();) {
      const auto header = start_of<nlmsghdr>(rest);
      const std::string_view body = after(rest.substr(0, header.nlmsg_len), sizeof header);
      if (header.nlmsg_type == NLMSG_DONE) return start_of<int>(body) == 0;
      if (header.nlmsg_type == NLMSG_ERROR || body.size() < sizeof(Record)) return false;
      visit(start_of<Record>(body), after(body, sizeof(Record)));
      rest = after(rest, header.nlmsg_len);
    }
  }
}

bool dump_tcp(const Descriptor& link, uint32_t states, const auto& visit) {
  const auto of = [&](uint8_t family) {
    const inet_diag_req_v2 query{family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), 0, states};
    return dump<inet_diag_msg>(link, query, visit);
  };
  if (!of(AF_INET)) return false;
  of(AF_INET6);  // which a kernel may lack
  return true;
}

std::string address_of(const inet_diag_msg& record) {
  return spell_endpoint(record.idiag_family, record.id.idiag_src, ntohs(record.id.idiag_sport));
}

// The descriptors of its sockets, by inode.
std::map<uint64_t, int> sockets_of(int pid) {
  std::map<uint64_t, int> found;
  for (const int number : numbered_entries(path(pid, "fd"))) {
    struct stat status {};
    if (stat(descriptor_path(pid, number).c_str(), &status) == 0 && S_ISSOCK(status.st_mode)) {
      found.emplace(status.st_ino, number);
    }
  }
  return found;
}

}  // namespace

std::string spell_endpoint(int family, const uint32_t* address, uint16_t port) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family, address, text.data(), text.size());
  return family == AF_INET ? fmt::format("{}:{}", text.data(), port)
                           : fmt::format("[{}]:{}", text.data(), port);
}

bool list_tcp_sockets(int pid, bool of_version_6, const SocketVisitor& visit) {
  constexpr uint32_t kWithOwners = 0xfff & ~(1 << TCP_TIME_WAIT | 1 << TCP_SYN_RECV);
  const inet_diag_req_v2 query{static_cast<uint8_t>(of_version_6 ? AF_INET6 : AF_INET), IPPROTO_TCP,
                               0, 0, kWithOwners};
  return dump<inet_diag_msg>(
      open_diagnostics(pid), query, [&](const inet_diag_msg& record, std::string_view /*more*/) {
        visit(
            std::to_string(record.idiag_inode), address_of(record),
            spell_endpoint(record.idiag_family, record.id.idiag_dst, ntohs(record.id.idiag_dport)));
      });
}

std::optional<std::vector<ListeningSocket>> listening_sockets(int pid) {
  const Descriptor link = open_diagnostics(pid);
  const std::map<uint64_t, int> own = sockets_of(pid);
  std::vector<ListeningSocket> found;
  const bool is_told =
      dump_tcp(link, 1 << TCP_LISTEN, [&](const inet_diag_msg& record, std::string_view /*more*/) {
        if (!own.contains(record.idiag_inode)) return;
        found.push_back({address_of(record), record.idiag_rqueue, record.idiag_wqueue});
      });
  if (!is_told) return std::nullopt;
  const unix_diag_req query{.sdiag_family = AF_UNIX,
                            .udiag_states = 1 << TCP_LISTEN,
                            .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_RQLEN};
  dump<unix_diag_msg>(link, query, [&](const unix_diag_msg& record, std::string_view more) {
    if (!own.contains(record.udiag_ino)) return;
    std::string name(attribute(more, UNIX_DIAG_NAME));
    if (name.starts_with('\0')) name[0] = '@';
    const auto lengths = start_of<unix_diag_rqlen>(attribute(more, UNIX_DIAG_RQLEN));
    found.push_back({name.substr(0, name.find('\0')), lengths.udiag_rqueue, lengths.udiag_wqueue});
  });
  return found;
}

// The kernel lists the listeners of a family first.
std::map<int, ClientSocket> client_sockets(int pid) {
  const std::map<uint64_t, int> own = sockets_of(pid);
  std::set<uint16_t> ports;
  std::map<int, ClientSocket> found;
  dump_tcp(open_diagnostics(pid), 1 << TCP_LISTEN | 1 << TCP_ESTABLISHED | 1 << TCP_CLOSE_WAIT,
           [&](const inet_diag_msg& record, std::string_view more) {
             if (record.idiag_state == TCP_LISTEN) ports.insert(record.id.idiag_sport);
             const std::string_view facts = attribute(more, INET_DIAG_INFO);
             const auto number = own.find(record.idiag_inode);
             if (record.idiag_state == TCP_LISTEN || number == own.end() || facts.empty() ||
                 !ports.contains(record.id.idiag_sport)) {
               return;
             }
             found[number->second] = {
                 std::chrono::milliseconds(start_of<tcp_info>(facts).tcpi_last_data_recv),
                 record.idiag_rqueue > 1};  // a FIN counts as one
           });
  return found;
}

}  // namespace biopsy::proc
