#include "workflows/requests/request_ages.h"

#include <algorithm>
#include <unordered_map>

namespace biopsy {
namespace {

void set_age(Request& request, Duration age, bool is_least) {
  request.age = std::max(age, Duration());
  request.age_is_least = is_least;
}

void add_peers(FiberSnapshot& snapshot, const Target& target) {
  std::unordered_map<Address, int> descriptors;
  for (const Fiber& fiber : snapshot.fibers) {
    if (fiber.wait && fiber.wait->descriptor) descriptors[fiber.id] = *fiber.wait->descriptor;
  }
  for (Request& request : snapshot.serving.requests) {
    const auto found = descriptors.find(request.fiber);
    if (found != descriptors.end()) request.peer = target.peer_of(found->second);
  }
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
  std::optional<std::map<int, Duration>> silences;

  for (Request& request : serving.requests) {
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
    if (request.socket && !silences) silences = target.silences_of_clients();
    if (request.socket && silences->contains(*request.socket)) {
      set_age(request, silences->at(*request.socket), false);
      continue;
    }
    const std::pair key(request.fiber, request.identity);
    const auto known = request.identity != 0 ? earlier.find(key) : earlier.end();
    const auto since = first_seen_[key] = known != earlier.end() ? known->second : now;
    set_age(request, std::max<Duration>(now - since, newest - request.started.value_or(newest)),
            true);
  }
  std::ranges::stable_sort(serving.requests, std::greater(), &Request::age);
  add_peers(snapshot, target);

  if (const auto sockets = serving.is_server ? target.listening_sockets() : std::nullopt) {
    std::vector<ListenQueue>& queues = serving.listeners.emplace();
    for (const auto& [address, length, limit] : *sockets)
      queues.push_back({address, length, limit});
  }
}

}  // namespace biopsy
