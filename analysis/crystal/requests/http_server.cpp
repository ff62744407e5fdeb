#include "crystal/requests/http_server.h"

#include <netinet/in.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "crystal/values/object.h"
#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

constexpr size_t kLongestResource = 4096;

// An object's size is unknown, but its neighbour is often of its type.
uint32_t end_of(const Object& object) {
  uint32_t offset = kObjectAlignment;
  while (offset < Object::kBytes && object.number(offset) != object.type_id())
    offset += kObjectAlignment;
  return offset;
}

enum class Role : uint8_t { kNone, kOfServer, kServing };

bool has(const Frame& frame, std::string_view function, std::string_view file) {
  return frame.function.find(function) != std::string::npos || frame.file.ends_with(file);
}

struct Activity {
  Role role = Role::kNone;
  std::string name;  // after the application's outermost frame
};

// Between two requests a connection's fiber reads the next, or writes the last one's answer.
Activity activity_in(const Stack& stack) {
  Activity found;
  for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
    if (found.role != Role::kServing) {
      if (has(*frame, "HTTP::Server#", "/http/server.cr")) found.role = Role::kOfServer;
      if (has(*frame, "HTTP::Server::RequestProcessor#process", "/server/request_processor.cr")) {
        found.role = Role::kServing;
      }
    } else if (has(*frame, "HTTP::Request::from_io", "/http/request.cr") ||
               has(*frame, "HTTP::Request.from_io", "/http/common.cr")) {
      return {Role::kOfServer};
    } else if (frame->origin == Frame::Origin::kUser &&
               frame->function.find('#') != std::string::npos) {
      found.name = frame->function;
      break;
    } else if (frame->origin == Frame::Origin::kUser) {
      break;
    }
  }
  return found;
}

struct Context {
  Address address;
  std::string method;
  std::string resource;
  Address response;
};

// A Context is a Request and a Response. The Request has a method, a resource and a version.
std::optional<Context> context_at(const Memory& memory, Address address) {
  if (!is_pointer(address) || address.value() % kObjectAlignment != 0) return std::nullopt;
  const Object context(memory, address, 3 * kWord);
  if (!context.has_type() || context.type_id() == StringHeader::kTypeId) return std::nullopt;
  const Object request(memory, context[kWord]);
  if (!request.has_type() || !Object(memory, context[2 * kWord], kWord).has_type())
    return std::nullopt;

  Context found{.address = address, .response = context[2 * kWord]};
  bool has_version = false;
  const auto is_capital = [](unsigned char letter) { return std::isupper(letter) != 0; };
  for (uint32_t offset = kWord; offset < end_of(request); offset += kWord) {
    const std::string text = read_string(memory, request[offset], kLongestResource).value_or("");
    if (offset == kWord && (text.empty() || !std::ranges::all_of(text, is_capital)))
      return std::nullopt;
    if (offset == kWord) found.method = text;
    has_version = has_version || text.starts_with("HTTP/");
    if (found.resource.empty() && text.starts_with('/')) found.resource = text;
  }
  return has_version ? std::optional(std::move(found)) : std::nullopt;
}

// A slot that no frame uses may still hold an earlier request's. The one in use is both the
// outermost and the most often there, or else it is unknown.
std::optional<Context> context_on(const Memory& memory, const MemoryView& stack) {
  std::map<Address, std::pair<std::optional<Context>, size_t>> seen;
  Address outermost;
  for (Address at = stack.end() - kWord; at >= stack.start() && at < stack.end(); at = at - kWord) {
    const auto word = stack.try_read<Address>(at).value_or(Address());
    if (word - stack.start() < stack.bytes().size()) continue;
    const auto [entry, is_new] = seen.try_emplace(word);
    if (is_new) entry->second.first = context_at(memory, word);
    if (!entry->second.first) continue;
    ++entry->second.second;
    if (!outermost) outermost = word;
  }
  if (!outermost) return std::nullopt;
  const auto& [context, times] = seen[outermost];
  const size_t most = times;
  const auto is_more = [&](const auto& entry) { return entry.second.second > most; };
  return std::ranges::none_of(seen, is_more) ? context : std::nullopt;
}

// One of the Response's fields is a socket, which has a type and a protocol side by side. One of
// its other numbers is a client's descriptor.
std::optional<int> socket_of(const Memory& memory, const Object& response,
                             const std::map<int, ClientSocket>& clients) {
  for (uint32_t field = kWord; field < end_of(response); field += kWord) {
    const Object socket(memory, response[field]);
    std::set<int> numbers;
    bool is_socket = false;
    for (uint32_t offset = 4; offset < end_of(socket); offset += 4) {
      const auto number = static_cast<int>(socket.number(offset));
      if (number == IPPROTO_TCP && socket.number(offset - 4) == SOCK_STREAM) {
        is_socket = true;
      } else if (clients.contains(number) &&
                 (number != AF_INET6 || socket.number(offset + 4) != SOCK_STREAM)) {
        numbers.insert(number);
      }
    }
    if (!socket.has_type() || !is_socket) continue;
    return numbers.size() == 1 ? std::optional(*numbers.begin()) : std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

Serving read_http_server(const Target& target, const FiberSample& sample,
                         const FiberSnapshot& snapshot, RequestDetail detail) {
  Serving serving;
  std::vector<Activity> activities;
  for (const Stack& stack : snapshot.stacks) {
    const Activity& added = activities.emplace_back(activity_in(stack));
    serving.is_server = serving.is_server || added.role != Role::kNone;
  }
  const CachedMemory memory(target);
  std::optional<std::map<int, ClientSocket>> clients;
  for (size_t index = 0; index < snapshot.fibers.size(); ++index) {
    const Fiber& fiber = snapshot.fibers[index];
    const Activity& activity = activities[fiber.stack];
    if (activity.role != Role::kServing) continue;
    Request& request =
        serving.requests.emplace_back(Request{.fiber = fiber.id, .name = activity.name});
    const std::optional<Context> context = context_on(memory, sample.fibers[index].stack);
    if (!context) continue;
    if (!clients) clients = target.client_sockets();
    request.identity = context->address.value();
    request.socket = socket_of(memory, Object(memory, context->response), *clients);
    if (detail < RequestDetail::kMasked) continue;
    request.method = context->method;
    request.path = context->resource;
    if (detail != RequestDetail::kValues)
      request.path = request.path.substr(0, request.path.find_first_of("?#;"));
  }
  return serving;
}

}  // namespace biopsy::crystal
