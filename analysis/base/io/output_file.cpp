#include "base/io/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/duration.h"
#include "base/error.h"

namespace biopsy {
namespace {

constexpr size_t kBufferBytes = 1 << 16;

std::string folder_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

std::string draft_beside(const std::string& path) {
  return fmt::format("{}.biopsy-{}-{:x}", folder_of(path), getpid(),
                     Clock::now().time_since_epoch().count());
}

}  // namespace

OutputFile::OutputFile(std::string path, IfExists if_exists)
    : path_(std::move(path)), if_exists_(if_exists) {
  check_destination();
  open_draft();
  writes_ = BudgetedWrites(file_.number());
}

OutputFile::~OutputFile() {
  if (!draft_path_.empty()) unlink(draft_path_.c_str());
}

void OutputFile::check_destination() const {
  if (path_ == "-") {
    throw UsageError("\"-\" is not a file to write.", "Name a file; ./- is one of that name.");
  }
  struct stat status {};
  if (lstat(path_.c_str(), &status) != 0) {
    if (errno != ENOENT || path_.empty()) fail(errno);
    return;
  }
  if (S_ISDIR(status.st_mode)) fail(EISDIR);
  // Renaming over /dev/null or the /dev/stdout link would break the machine.
  if (!S_ISREG(status.st_mode)) {
    throw Error(fmt::format("cannot write {}: it is a link, a device or a pipe.", path_),
                "Name a regular file.");
  }
  if (if_exists_ == IfExists::kRefuse) fail(EEXIST);
}

// A draft without a name vanishes even if we are killed. Not every file system has them.
void OutputFile::open_draft() {
  file_ = Descriptor(open(folder_of(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
  if (file_) return;
  const std::string draft = draft_beside(path_);
  file_ = Descriptor(open(draft.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
  if (!file_) fail(errno);
  draft_path_ = draft;
}

void OutputFile::write(std::string_view bytes) {
  bytes_ += bytes.size();
  if (buffer_.size() + bytes.size() > kBufferBytes) flush();
  if (bytes.size() <= kBufferBytes) {
    buffer_ += bytes;
  } else {
    write_out(bytes);
  }
}

void OutputFile::flush() {
  write_out(buffer_);
  buffer_.clear();
}

void OutputFile::write_out(std::string_view bytes) {
  writes_.claim(bytes.size());
  if (!write_all(file_.number(), bytes)) fail(errno);
}

void OutputFile::commit() {
  flush();
  const bool replace = if_exists_ == IfExists::kReplace;
  if (draft_path_.empty()) {
    const std::string name = replace ? draft_beside(path_) : path_;
    const std::string self = fmt::format("/proc/self/fd/{}", file_.number());
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) != 0) fail(errno);
    if (!replace) return;
    draft_path_ = name;
  }
  check_destination();
  if (std::rename(draft_path_.c_str(), path_.c_str()) != 0) fail(errno);
  draft_path_.clear();
}

void OutputFile::fail(int error) const {
  if (error == EEXIST) {
    throw Error(fmt::format("cannot write {}: it already exists.", path_),
                "Choose another name, or add --force to replace it.");
  }
  const bool full = error == ENOSPC || error == EDQUOT || error == EFBIG;
  throw Error(fmt::format("cannot write {}: {}.", path_, describe_errno(error)),
              full ? "Free some space, or choose another disk."
                   : "Name a file in a folder that exists and that you can write to.");
}

}  // namespace biopsy
