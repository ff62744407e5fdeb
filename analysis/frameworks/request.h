#pragma once

#include <span>

#include "fibers/serving.h"
#include "frameworks/known.h"
#include "frameworks/values.h"

namespace biopsy::frameworks {

// The outermost first.
using Calls = std::span<const Call>;

// The outermost call of a function, or null.
const Call* find_call(Calls calls, std::string_view function);

struct Worker {
  const Server* server = nullptr;
  const Call* loop = nullptr;
};

// Nothing for a thread that takes no requests.
std::optional<Worker> find_worker(Calls calls);

struct FoundRequest {
  Request request;
  Value env;              // of an HTTP request
  bool is_named = false;  // by its framework, and not after the application's outermost frame
};

// Nothing for a stack that serves no request.
std::optional<FoundRequest> find_request(Values& values, Calls calls, RequestDetail detail);

// "OrdersController#show", once the request has been routed.
std::string action_of(Values& values, Value env);

}  // namespace biopsy::frameworks
