#pragma once

#include "target/symbols/elf_file.h"
#include "target/target.h"

namespace biopsy {

// The separate file with the symbols of `stripped`, which the target has at `path`; null if there
// is none. It is sought by build id and by .gnu_debuglink, in the target's root and then in ours,
// and last on the servers that DEBUGINFOD_URLS names.
std::unique_ptr<ElfFile> find_debug_file(const Target& target, const std::string& path,
                                         const ElfFile& stripped);

}  // namespace biopsy
