#pragma once

#include <string_view>

namespace biopsy {

// Whether the user's word names this function: all of it ("Shop::Cart#total"), or its end from
// after a "::", "#" or "." ("Cart#total", "total"). A block is not the method that it is in.
bool names_function(std::string_view wanted, std::string_view function);

}  // namespace biopsy
