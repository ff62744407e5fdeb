#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>
#include <vector>

namespace biopsy::launcher {

// The entry of the auxiliary vector that points to the Leftovers; far from the kernel's own.
inline constexpr unsigned long kLeftoversEntry = 0x62696f70;

// What the launcher sets up for the loader alone.
struct Leftovers {
  std::vector<int> descriptors;
  std::vector<std::string> paths;       // a folder, then its files
  std::vector<char*> hidden_variables;  // each LD_NAME, spelled _D_NAME for now

  // Frees nothing, since the caller may have another C library than the one that allocated it.
  void undo() const {
    for (const int descriptor : descriptors) close(descriptor);
    for (auto path = paths.rbegin(); path != paths.rend(); ++path) std::remove(path->c_str());
    for (char* variable : hidden_variables) variable[0] = 'L';
  }
};

}  // namespace biopsy::launcher
