#include "workflows/requests/request_ages.h"

#include <algorithm>
#include <unordered_map>

namespace biopsy {
namespace {

constexpr Duration kTickOfKernel = std::chrono::milliseconds(20);  // with room to spare

void set_age(Request& request, Duration age, bool is_least) {
  request.age = std::max(age, Duration());
  request.age_is_least = is_least;
}

std::unordered_map<Address, int> awaited_descriptors(const FiberSnapshot& snapshot) {
  std::unordered_map<Address, int> descriptors;
  for (const Fiber& fiber : snapshot.fibers) {
    if (fiber.wait && fiber.wait->descriptor) descriptors[fiber.id] = *fiber.wait->descriptor;
  }
  return descriptors;
}

}  // namespace

void RequestAges::complete(FiberSnapshot& snapshot, const Target& target) {
  Serving& serving = snapshot.serving;
  const auto earlier = std::exchange(first_seen_, {});
  const auto now = Clock::now();
  // A core has no clock, but it was written after its newest request had begun.
  Duration newest{};
  for (const Request& each : serving.requests)
    newest = std::max(newest, each.started.value_or(newest));
  std::optional<std::map<int, ClientSocket>> clients;
  const std::unordered_map<Address, int> awaited = awaited_descriptors(snapshot);

  for (Request& request : serving.requests) {
    const auto descriptor = awaited.find(request.fiber);
    if (descriptor != awaited.end()) request.peer = target.peer_of(descriptor->second);
    if (request.started && serving.now) {
      set_age(request, *serving.now - *request.started, false);
      continue;
    }
    if (request.started_on_wall && target.is_live()) {
      set_age(request,
              std::chrono::system_clock::now().time_since_epoch() - *request.started_on_wall,
              false);
      continue;
    }
    const std::pair key(request.fiber, request.identity);
    const auto known = request.identity != 0 ? earlier.find(key) : earlier.end();
    const auto since = first_seen_[key] = known != earlier.end() ? known->second : now;
    set_age(request, std::max<Duration>(now - since, newest - request.started.value_or(newest)),
            true);
    if (request.socket && !clients) clients = target.client_sockets();
    if (request.socket && clients->contains(*request.socket)) {
      const ClientSocket& client = clients->at(*request.socket);
      const bool is_in_talk = descriptor != awaited.end() && descriptor->second == request.socket;
      set_age(request, std::max(client.silence, request.age),
              is_in_talk || client.has_unread || request.age > client.silence + kTickOfKernel);
    }
  }
  std::ranges::stable_sort(serving.requests, std::greater(), &Request::age);

  if (const auto sockets = serving.is_server ? target.listening_sockets() : std::nullopt) {
    std::vector<ListenQueue>& queues = serving.listeners.emplace();
    for (const auto& [address, length, limit] : *sockets)
      queues.push_back({address, length, limit});
  }
}

}  // namespace biopsy
