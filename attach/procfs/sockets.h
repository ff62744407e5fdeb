#pragma once

#include <optional>
#include <vector>

#include "target/target.h"

// What the kernel's sock_diag tells of a process's sockets, without touching them. Each gives
// nothing where the kernel lacks that, or we may not enter the process's network namespace.
namespace biopsy::proc {

// "10.0.0.7:80" or "[::1]:80"
std::string spell_endpoint(int family, const uint32_t* address, uint16_t port);

// Of its whole namespace, in a fraction of the time that /proc/net takes.
using SocketVisitor =
    std::function<void(std::string_view inode, const std::string& own, const std::string& peer)>;
bool list_tcp_sockets(int pid, bool of_version_6, const SocketVisitor& visit);

std::optional<std::vector<ListeningSocket>> listening_sockets(int pid);

// By descriptor, for its TCP connections that a listener has accepted.
std::map<int, ClientSocket> client_sockets(int pid);

}  // namespace biopsy::proc
