#include "attach/trace_relay/destination.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "attach/procfs/proc.h"
#include "base/error.h"

namespace biopsy::tracing {
namespace {

constexpr int kWriting = O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;

bool is_stream(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode));
}

}  // namespace

void check_output(const std::string& path, bool may_replace) {
  struct stat status {};
  if (may_replace || is_stream(path) || lstat(path.c_str(), &status) != 0) return;
  throw Error(path + " exists already.", "Add --force to replace it, or name another file.");
}

Descriptor open_output(const std::string& path, bool may_replace) {
  const bool streams = is_stream(path);
  if (!streams && may_replace) unlink(path.c_str());
  Descriptor output(open(path.c_str(), kWriting | (streams ? 0 : O_CREAT | O_EXCL), 0600));
  if (output) return output;
  if (errno == ENXIO) throw Error("nothing reads from " + path + ".", "Start its reader first.");
  throw Error(fmt::format("cannot write {}: {}.", path, describe_errno(errno)),
              "Name a file that you can write to.");
}

// Where the kernel can, the very same open file, so that neither side writes over the other.
Descriptor borrow_output(int pid, int descriptor) {
  Descriptor output = proc::borrow_descriptor(pid, descriptor);
  if (!output) {
    const std::string path = proc::descriptor_path(pid, descriptor);
    output = Descriptor(open(path.c_str(), kWriting | O_APPEND));
  }
  if (output) return output;
  throw Error(fmt::format("cannot write to descriptor {} of process {}, where its trace goes: {}.",
                          descriptor, pid, describe_errno(errno)),
              "Name a file with --to.");
}

}  // namespace biopsy::tracing
