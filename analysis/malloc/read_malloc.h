#pragma once

#include "findings/malloc_use.h"
#include "target/target.h"

namespace biopsy::native {

struct MallocOptions {
  bool makes_copy = true;  // for the sizes of glibc's chunks, and to try a trim
  std::string symbols_file;
};

// Where a copy is refused it reads the process as it runs. Throws an Error for an allocator that is
// not glibc's, jemalloc or musl's.
MallocUse read_malloc(Target& target, const MallocOptions& options, Monitor& monitor);

// The call that makes an allocator give its free pages back.
struct TrimCall {
  Address function;
  std::string text;  // its first argument, unless empty; any others are null

  std::vector<uint64_t> arguments(Address placed_text) const {
    return {placed_text.value(), 0, 0, 0, 0};
  }
};

// Throws an Error where there is none.
TrimCall find_trim(const Target& target, const std::string& allocator,
                   const std::string& symbols_file);

}  // namespace biopsy::native
