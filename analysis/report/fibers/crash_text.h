#pragma once

#include "base/io/json_writer.h"
#include "fibers/snapshot.h"
#include "report/render/document.h"

namespace biopsy {

// For a snapshot that has a crash: a headline, and then the stack.
Paragraph describe_crash(const FiberSnapshot& snapshot);

// The key "crash".
void write_crash(JsonWriter& json, const std::optional<Crash>& crash);

}  // namespace biopsy
