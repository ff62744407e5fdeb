#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/address.h"

namespace biopsy {

struct Mapping {
  Address start;
  Address end;
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  uint64_t file_offset = 0;
  uint64_t inode = 0;
  std::string path;      // as the target sees it; also "[heap]", "[vdso]", or empty
  bool deleted = false;  // the file was removed or replaced after it was mapped

  // From the kernel's spelling, which may end in " (deleted)".
  void set_path(std::string_view listed);

  uint64_t size() const { return end - start; }
  bool contains(Address address) const { return address >= start && address < end; }
};

// Reads the text of /proc/PID/maps.
std::vector<Mapping> parse_mappings(std::string_view maps);

// `mappings` are in address order. Null where nothing is mapped.
const Mapping* find_mapping(const std::vector<Mapping>& mappings, Address address);

}  // namespace biopsy
