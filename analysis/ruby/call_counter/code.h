#pragma once

#include <string_view>

namespace biopsy::ruby::exact {

// The agent, which runs at any address and starts with its entry. Throws where there is none.
std::string_view agent_code();

}  // namespace biopsy::ruby::exact
