#pragma once

#include <optional>
#include <string>

#include "base/io/json_writer.h"
#include "heap/queries/resident_size.h"
#include "report/render/document.h"

namespace biopsy {

// A row for each part, with its size and share, and then the whole.
Table describe(const ResidentSize& size);

// The largest parts: "68% live objects; 20% mapped files; 9% garbage and free slots".
std::string summarize(const ResidentSize& size);

// A finding and its remedy, if those pages take much.
std::vector<std::string> describe_half_empty_pages(const ResidentSize& size);

// "malloc, besides objects", for the key "malloc".
std::string_view title_of_part(std::string_view key);

// Follows a key: null, or an object.
void write_json(JsonWriter& json, const std::optional<ResidentSize>& size,
                std::optional<int64_t> growth_bytes);

}  // namespace biopsy
