#pragma once

#include <fcntl.h>

#include <cstdint>
#include <string>

#include "base/io/descriptor.h"

// Opening a device or a pipe can block or have effects, so a file is located first and opened only
// once it is known to be regular. For anything else these give no descriptor, with errno set.
namespace biopsy {

Descriptor locate(const std::string& path);

// Never outside `root`, whatever links there are.
Descriptor locate_in(const Descriptor& root, const std::string& path);

// As the process would.
Descriptor locate_in_root(int pid, const std::string& path);

// An `inode` of 0 stands for any.
Descriptor open_if_regular(const Descriptor& location, uint64_t inode = 0, int access = O_RDONLY);

inline Descriptor open_regular(const std::string& path) {
  return open_if_regular(locate(path));
}

}  // namespace biopsy
