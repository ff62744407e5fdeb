#pragma once

#include <map>

#include "frameworks/request.h"
#include "profile/profile.h"

// What a profile needs to know of frameworks.
namespace biopsy::frameworks {

// Of a stack that waits, for neither the GVL nor the collector: one of kActivities.
std::string_view activity_of_wait(Values& values, Calls calls, const Request& request);

// How often the request has run each statement so far, at least, as far as a query cache tells.
std::map<std::string, uint64_t> count_statements(Values& values, Calls calls);

// By stack: whether it is a server's thread that waits for something to do.
std::vector<bool> find_idle_stacks(const Profile& profile);

}  // namespace biopsy::frameworks
