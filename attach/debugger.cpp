#include "attach/debugger.h"

#include <fmt/core.h>

#include "base/text.h"

namespace biopsy {

// A raw address, since LLDB cannot call by name without debug info.
std::string call_expression(Address function, const std::vector<uint64_t>& arguments) {
  std::vector<std::string> values;
  values.reserve(arguments.size());
  for (const uint64_t argument : arguments) values.push_back(fmt::format("{:#x}UL", argument));
  const std::vector<std::string> types(arguments.size(), "unsigned long");
  return fmt::format("((long (*)({})) {})({})", types.empty() ? "void" : join(types, ", "),
                     to_string(function), join(values, ", "));
}

}  // namespace biopsy
