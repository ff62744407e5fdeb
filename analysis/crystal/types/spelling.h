#pragma once

#include <string>
#include <string_view>

namespace biopsy::crystal {

// A type in a symbol, as the source spells it: private types lose their file, and "Shape+" its
// plus.
std::string spell_type(std::string_view mangled);

// "Logger::values" is "Logger.@@values". Constants and C's variables keep their names.
std::string spell_global(std::string_view symbol);

}  // namespace biopsy::crystal
