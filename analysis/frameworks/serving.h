#pragma once

#include "frameworks/request.h"

namespace biopsy::frameworks {

// A fiber, with the calls of those that have resumed it.
struct Task {
  Address id;
  std::vector<Value> objects;   // by which the program knows it: its thread, its fibers
  std::vector<Address> locals;  // for Values::fiber_local()
  std::vector<Call> calls;
  bool waits_on_condition = false;
};

Serving find_serving(Values& values, const std::vector<Task>& tasks, RequestDetail detail);

}  // namespace biopsy::frameworks
