#include "attach/regular_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

namespace biopsy {

Descriptor locate(const std::string& path) {
  return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
}

Descriptor open_if_regular(const Descriptor& location, uint64_t inode) {
  struct stat status {};
  if (!location || fstat(location.number(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode) || (inode != 0 && status.st_ino != inode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    return {};
  }
  const std::string self = "/proc/self/fd/" + std::to_string(location.number());
  return Descriptor(open(self.c_str(), O_RDONLY | O_CLOEXEC));
}

}  // namespace biopsy
