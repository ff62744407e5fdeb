#pragma once

#include <string_view>

namespace biopsy::ruby::exact {

// The agent, which runs at any address and starts with its entry.
std::string_view agent_code();

}  // namespace biopsy::ruby::exact
