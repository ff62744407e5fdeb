#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "crystal/types/catalog.h"

namespace biopsy::crystal {

// The method whose own code holds an inlined call of the allocator.
struct Caller {
  std::string method;
  std::string file;
  uint32_t line = 0;
  bool is_inlined = false;
  bool is_core = false;   // its file is at the top of the standard library
  SourcePlace called_at;  // if it is inlined
};

// By the address of each of `calls`, which are sorted, where the debug info is sure of it.
std::unordered_map<uint64_t, Caller> find_callers(const ElfFile& file,
                                                  const std::vector<uint64_t>& calls);

// Fills in the fields of the named types that a --debug build describes.
void add_fields(const ElfFile& file, std::unordered_map<uint32_t, TypeFacts>& types);

}  // namespace biopsy::crystal
