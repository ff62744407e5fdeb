#pragma once

#include <string>

namespace biopsy {

// The folder of the executable or plugin that this code is in, with its last slash.
std::string own_folder();

}  // namespace biopsy
