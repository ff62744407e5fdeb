#include "ruby/call_counter/code.h"

extern "C" const char biopsy_exact_start[], biopsy_exact_end[];

namespace biopsy::ruby::exact {

std::string_view agent_code() {
  return {biopsy_exact_start, biopsy_exact_end};
}

}  // namespace biopsy::ruby::exact
