#include "attach/undo/process_locks.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "attach/procfs/proc.h"
#include "attach/procfs/regular_file.h"
#include "attach/targets/refusal.h"

namespace biopsy {
namespace {

// Not so if that /proc is the host's, where its innermost id is another process's.
bool is_its_own_folder(const Descriptor& folder, int pid) {
  struct stat found {};
  struct stat wanted {};
  return folder && fstatat(folder.number(), "ns/pid", &found, 0) == 0 &&
         stat(proc::path(pid, "ns/pid").c_str(), &wanted) == 0 && found.st_dev == wanted.st_dev &&
         found.st_ino == wanted.st_ino;
}

// Each mount of /proc has locks of its own, so the runs of a host and of a container meet on the
// mount that the process itself sees. It could put any file there, so this is only ever locked.
Descriptor open_for_locks(int pid, int access) {
  const std::string folder = fmt::format("/proc/{}", proc::innermost_id(pid));
  if (is_its_own_folder(locate_in_root(pid, folder), pid)) {
    if (auto file = open_if_regular(locate_in_root(pid, folder + "/mem"), 0, access)) return file;
  }
  Descriptor file(open(proc::path(pid, "mem").c_str(), access | O_CLOEXEC));
  if (!file || !proc::is_alive(pid)) throw explain_refusal(pid);
  return file;
}

struct flock byte_at(uint8_t number, int16_t type) {
  return {.l_type = type, .l_whence = SEEK_SET, .l_start = number, .l_len = 1};
}

}  // namespace

// On the whole file, by the kind of lock that needs no right to write and ignores those on bytes.
Descriptor wait_for_turn(int pid, Monitor& monitor) {
  Descriptor lock = open_for_locks(pid, O_RDONLY);
  for (int tries = 1; flock(lock.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++tries) {
    if (tries == 100) {
      monitor.warn(fmt::format("waiting for another biopsy to finish with process {}.", pid));
    }
    monitor.check();
    usleep(10'000);
  }
  return lock;
}

ProcessLocks::ProcessLocks(int pid) : file_(open_for_locks(pid, O_RDWR)) {}

bool ProcessLocks::try_lock(uint8_t number) const {
  struct flock byte = byte_at(number, F_WRLCK);
  return fcntl(file_.number(), F_OFD_SETLK, &byte) == 0;
}

void ProcessLocks::unlock(uint8_t number) const {
  struct flock byte = byte_at(number, F_UNLCK);
  fcntl(file_.number(), F_OFD_SETLK, &byte);
}

bool ProcessLocks::is_held_elsewhere(uint8_t number) const {
  struct flock byte = byte_at(number, F_WRLCK);
  return fcntl(file_.number(), F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
}

bool ProcessLocks::is_turn_taken() const {
  if (flock(file_.number(), LOCK_SH | LOCK_NB) != 0) return true;
  flock(file_.number(), LOCK_UN);
  return false;
}

uint64_t ProcessLocks::mount() const {
  struct stat status {};
  return fstat(file_.number(), &status) == 0 ? status.st_dev : 0;
}

}  // namespace biopsy
