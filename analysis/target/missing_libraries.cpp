#include "target/missing_libraries.h"

#include <fmt/core.h>

#include "target/crash/death.h"

namespace biopsy {

void blame_missing_libraries(const Target& target) {
  const auto* recorded = dynamic_cast<const RecordedProcess*>(&target);
  if (recorded == nullptr || !recorded->lacks_libraries()) return;
  throw Error(
      fmt::format("{} needs libraries that are missing here, or of another build.", target.name()),
      "Copy them from its machine into one folder, with their paths, and add --sysroot FOLDER.");
}

}  // namespace biopsy
