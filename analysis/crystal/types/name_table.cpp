#include "crystal/types/name_table.h"

#include <algorithm>

namespace biopsy::crystal {
namespace {

std::optional<std::string_view> entry(const Image& image, uint64_t table, size_t id) {
  const auto pointer = image.read<uint64_t>(table + id * sizeof(uint64_t));
  return pointer ? image.literal_at(*pointer - image.bias()) : std::nullopt;
}

// Ids are given depth first, a class after its subclasses, so Reference ends the classes.
NameTable table_at(const Image& image, uint64_t address) {
  NameTable table;
  while (const auto name = entry(image, address, table.names.size())) table.names.push_back(*name);
  const auto reference = std::ranges::find(table.names, "Reference");
  if (std::find(reference, table.names.end(), "Object") == table.names.end()) return {};
  table.classes = reference - table.names.begin() + 1;
  return table;
}

}  // namespace

NameTable find_name_table(const Image& image) {
  for (const Image::Segment& segment : image.segments()) {
    const uint64_t end = segment.address + segment.bytes.size();
    for (uint64_t at = segment.address & ~uint64_t{7}; at < end; at += sizeof(uint64_t)) {
      if (entry(image, at, 0) != "Nil" || entry(image, at, 1) != "String") continue;
      NameTable table = table_at(image, at);
      if (table.classes != 0) return table;
    }
  }
  return {};
}

}  // namespace biopsy::crystal
