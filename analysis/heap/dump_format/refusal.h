#pragma once

#include <string>
#include <string_view>

namespace biopsy::dump_format {

// Both throw an Error that says what the input is instead of a dump, going by its first bytes.
[[noreturn]] void refuse_input(const std::string& name, std::string_view start);
void refuse_if_other_format(const std::string& name, std::string_view start);

}  // namespace biopsy::dump_format
