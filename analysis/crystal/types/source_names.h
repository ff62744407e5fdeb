#pragma once

#include "crystal/types/catalog.h"

namespace biopsy::crystal {

// Fills in `written_as` for types without a name, where the target has the source that makes them
// and that is no newer than its executable.
void add_names_from_source(const Target& target, const Modules& modules,
                           std::unordered_map<uint32_t, TypeFacts>& types);

}  // namespace biopsy::crystal
