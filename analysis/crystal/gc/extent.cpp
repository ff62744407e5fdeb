#include "crystal/gc/extent.h"

#include <algorithm>

namespace biopsy::crystal::gc {

std::vector<Address> read_words(const Memory& memory, Extent extent) {
  std::vector<Address> words(extent.bytes() / kWordBytes);
  memory.read_exactly(extent.start, std::as_writable_bytes(std::span(words)));
  return words;
}

std::vector<Extent> globals_of(const Module& module) {
  std::vector<Extent> extents;
  for (const Module::Segment& segment : module.segments()) {
    if (!segment.writable) continue;
    extents.push_back(
        {segment.start - segment.start.value() % kWordBytes, segment.start + segment.size});
  }
  return extents;
}

std::vector<const Module*> all_modules(const Modules& modules) {
  std::vector<const Module*> found;
  for (const Mapping& mapping : modules.mappings()) {
    // No code is loaded into a shared mapping, and reading a device's can have effects.
    if (mapping.shared) continue;
    if (mapping.file_offset != 0 || !mapping.readable || !mapping.path.starts_with('/')) continue;
    const Module* module = modules.at(mapping.start);
    if (module != nullptr && std::count(found.begin(), found.end(), module) == 0) {
      found.push_back(module);
    }
  }
  return found;
}

}  // namespace biopsy::crystal::gc
