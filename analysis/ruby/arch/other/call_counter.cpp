#include "ruby/call_counter/code.h"

#include "base/error.h"

namespace biopsy::ruby::exact {

std::string_view agent_code() {
  throw Error("calls can be counted only on x86-64.");
}

}  // namespace biopsy::ruby::exact
