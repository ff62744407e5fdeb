#include "base/io/file_version.h"

#include <sys/stat.h>

namespace biopsy {
namespace {

int64_t in_nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

}  // namespace

std::optional<FileVersion> FileVersion::of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion{status.st_dev, status.st_ino, status.st_size, in_nanoseconds(status.st_mtim),
                     in_nanoseconds(status.st_ctim)};
}

}  // namespace biopsy
