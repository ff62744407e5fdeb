#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace biopsy {

// Tells a regular file from every other, and from itself before a change.
struct FileVersion {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t bytes = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;

  // Nothing for a missing file, and for whatever cannot be read twice.
  static std::optional<FileVersion> of(const std::string& path);
  bool operator==(const FileVersion&) const = default;
};

}  // namespace biopsy
