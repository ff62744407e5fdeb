#pragma once

#include <cstddef>

// What the single executable's launcher and biopsy agree on.
namespace biopsy {

struct CarriedFile {
  const char* name;  // null after the last
  const char* bytes;
  size_t size;
};

// The entry of the auxiliary vector that points to the files that biopsy may ask for: the licences,
// and the gdb plugin with its libraries. Far from the kernel's own entries.
inline constexpr unsigned long kCarriedFilesEntry = 0x62696f71;

}  // namespace biopsy
