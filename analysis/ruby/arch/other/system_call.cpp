#include "ruby/fibers/system_call.h"

namespace biopsy::ruby {

std::optional<SystemCall> system_call_of(const Registers& /*registers*/, const Memory& /*memory*/) {
  return SystemCall{};
}

}  // namespace biopsy::ruby
