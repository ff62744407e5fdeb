#pragma once

#include <string>

namespace biopsy::agent {

// Appends an instruction that ends in the distance to an offset in the image.
void refer(std::string& code, std::string_view opcode, size_t offset);

}  // namespace biopsy::agent
