#pragma once

#include <string>

namespace biopsy {

// Of the libraries that the single executable or an installation holds.
std::string licences();

// Whether this is the single executable, and has the file.
bool is_carried(const std::string& file);

// Writes what it carries to a new folder, which goes when this process ends. With its last slash.
std::string unpack_plugin();

}  // namespace biopsy
