#pragma once

#include "heap/resident_size.h"
#include "report/document.h"
#include "report/json_writer.h"

namespace biopsy {

// A row for each part, with its size and share, and then the whole.
Table describe(const ResidentSize& size);

// Writes one object, so it follows a key: {"bytes": …, "parts": [{"name", "bytes", "estimated"}]}
void write_json(JsonWriter& json, const ResidentSize& size);

}  // namespace biopsy
