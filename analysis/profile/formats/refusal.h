#pragma once

#include <string>
#include <string_view>

namespace biopsy {

// Throws an Error that says what a file is that no reader recognizes, as far as that can be told.
// `readable` lists the formats that can be read.
[[noreturn]] void refuse_as_profile(std::string_view bytes, const std::string& name,
                                    std::string_view readable);

}  // namespace biopsy
