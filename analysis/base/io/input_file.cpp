#include "base/io/input_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.h"

namespace biopsy {

InputFile::InputFile(const std::string& path, Monitor& monitor)
    : name_(path == "-" ? "standard input" : path),
      monitor_(monitor),
      // Opening a named pipe would otherwise wait for its writer, out of Ctrl-C's reach.
      file_(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                        : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  struct stat status {};
  if (!file_ || fstat(file_.number(), &status) != 0) fail(errno);
  if (isatty(file_.number()) != 0) {
    throw Error(fmt::format("cannot read {}: it is a terminal.", name_),
                "Name a file, or pipe one in.");
  }
  if (S_ISREG(status.st_mode)) {
    total_bytes_ = status.st_size;
    posix_fadvise(file_.number(), 0, 0, POSIX_FADV_SEQUENTIAL);
  } else if (S_ISFIFO(status.st_mode)) {
    fcntl(file_.number(), F_SETPIPE_SZ, 1 << 20);
  }
}

size_t InputFile::read(std::span<char> into) {
  constexpr int kCheckEveryMs = 50;
  for (;;) {
    report_progress();
    pollfd waiting{file_.number(), POLLIN, 0};
    if (total_bytes_ == 0 && poll(&waiting, 1, kCheckEveryMs) <= 0) continue;
    if (const std::optional<size_t> count = try_to_read(into)) return *count;
  }
}

size_t InputFile::read_unwatched(std::span<char> into) {
  for (;;) {
    if (const std::optional<size_t> count = try_to_read(into)) return *count;
  }
}

std::optional<size_t> InputFile::try_to_read(std::span<char> into) {
  const ssize_t count = ::read(file_.number(), into.data(), into.size());
  if (count < 0 && errno != EINTR && errno != EAGAIN) fail(errno);
  if (count < 0) return std::nullopt;
  done_bytes_ += count;
  return count;
}

void InputFile::fail(int error) const {
  throw Error(fmt::format("cannot read {}: {}.", name_, describe_errno(error)));
}

}  // namespace biopsy
