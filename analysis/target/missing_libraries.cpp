#include "target/missing_libraries.h"

#include <fmt/core.h>

namespace biopsy {

void blame_missing_libraries(const Target& target) {
  if (target.is_live()) return;
  for (const Mapping& each : target.mappings()) {
    const bool is_library = each.file_offset == 0 && each.path.find(".so") != std::string::npos;
    if (!is_library || target.open_mapped_file(each)) continue;
    throw Error(
        fmt::format("{} needs libraries that are missing here, or of another build.",
                    target.name()),
        "Copy them from its machine into one folder, with their paths, and add --sysroot FOLDER.");
  }
}

}  // namespace biopsy
