#include "attach/procfs/regular_file.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "attach/procfs/proc.h"
#include "base/text.h"

namespace biopsy {
namespace {

// For kernels before 5.6, which cannot resolve links inside a root: follows none at all.
Descriptor locate_without_links(Descriptor folder, const std::string& path) {
  for (const std::string_view step : split(path, '/')) {
    if (step == "..") return {};
    folder = Descriptor(
        openat(folder.number(), std::string(step).c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
  }
  return folder;
}

}  // namespace

Descriptor locate(const std::string& path) {
  return Descriptor(open(path.c_str(), O_PATH | O_CLOEXEC));
}

Descriptor locate_in_root(int pid, const std::string& path) {
  return locate_in(locate(proc::path(pid, "root")), path);
}

Descriptor locate_in(const Descriptor& root, const std::string& path) {
  open_how how{.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
  Descriptor found(
      static_cast<int>(syscall(SYS_openat2, root.number(), path.c_str(), &how, sizeof how)));
  if (found || (errno != ENOSYS && errno != EPERM)) return found;
  return locate_without_links(Descriptor(fcntl(root.number(), F_DUPFD_CLOEXEC, 0)), path);
}

Descriptor open_if_regular(const Descriptor& location, uint64_t inode, int access) {
  struct stat status {};
  if (!location || fstat(location.number(), &status) != 0) return {};
  if (!S_ISREG(status.st_mode) || (inode != 0 && status.st_ino != inode)) {
    errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    return {};
  }
  const std::string self = "/proc/self/fd/" + std::to_string(location.number());
  return Descriptor(open(self.c_str(), access | O_CLOEXEC));
}

}  // namespace biopsy
