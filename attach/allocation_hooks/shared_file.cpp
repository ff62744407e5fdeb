#include "attach/allocation_hooks/shared_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "base/error.h"

namespace biopsy::agent {

SharedFile::SharedFile(Descriptor file)
    : file_(std::move(file)),
      shared_(static_cast<Shared*>(
          mmap(nullptr, kSharedBytes, PROT_READ | PROT_WRITE, MAP_SHARED, file_.number(), 0))) {
  if (shared_ == MAP_FAILED) {
    throw Error("cannot map the hooks' buffer: " + describe_errno(errno) + ".");
  }
}

SharedFile::~SharedFile() {
  munmap(shared_, kSharedBytes);
  fallocate(file_.number(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, kSharedBytes);
}

void SharedFile::allocate() const {
  while (fallocate(file_.number(), 0, 0, kSharedBytes) != 0) {
    if (errno == EINTR) continue;
    throw Error("there is no memory for the hooks' buffer: " + describe_errno(errno) + ".");
  }
}

}  // namespace biopsy::agent
