#include "attach/guardian/spool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "attach/procfs/proc.h"
#include "base/budget/budget.h"

namespace biopsy::guardian {
namespace {

constexpr int kPieceBytes = 1 << 20;
constexpr int kLongestSilenceMs = 60'000;  // a child of the target may keep the pipe open for ever

Descriptor open_pipe(int pid, int descriptor) {
  const std::string path = proc::descriptor_path(pid, descriptor);
  struct stat status {};
  Descriptor pipe;
  if (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode)) {
    pipe = Descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK));
  }
  if (!pipe) throw Error(fmt::format("cannot open the pipe that process {} made for us.", pid));
  return pipe;
}

}  // namespace

// /tmp is often memory, which is what the target may be short of.
Spool::Spool(int pid, int descriptor)
    : buffer_(kPieceBytes, '\0'),
      folder_(std::getenv("TMPDIR") != nullptr ? std::getenv("TMPDIR") : "/var/tmp") {
  std::string name = folder_ + "/biopsy-XXXXXX";
  file_ = Descriptor(mkstemp(name.data()));
  if (!file_) {
    throw Error(
        fmt::format("cannot make a temporary file in {}: {}.", folder_, describe_errno(errno)),
        "Name a folder that you can write to in TMPDIR.");
  }
  unlink(name.c_str());
  writes_ = BudgetedWrites(file_.number());
  pipe_ = open_pipe(pid, descriptor);
  fcntl(pipe_.number(), F_SETPIPE_SZ, kPieceBytes);
}

Spool::~Spool() {
  if (!pipe_ || fork() != 0) return;
  file_ = {};
  close(STDERR_FILENO);
  close(kChannelDescriptor);
  for (pollfd wait{pipe_.number(), POLLIN, 0}; pipe_ && poll(&wait, 1, kLongestSilenceMs) > 0;) {
    take_some();
  }
  _exit(0);
}

// False if the pipe is empty. After a failure to write it still empties the pipe.
bool Spool::take_some() {
  const ssize_t count = read(pipe_.number(), buffer_.data(), buffer_.size());
  if (count == 0) pipe_ = {};
  if (count <= 0) return false;
  if (write_error_ != 0) return true;
  try {
    writes_.claim(count);
    if (!write_all(file_.number(), {buffer_.data(), static_cast<size_t>(count)})) {
      write_error_ = errno;
    }
  } catch (const OverBudget&) {
    write_error_ = ENOMEM;
  }
  if (write_error_ != 0) file_ = {};
  return true;
}

void Spool::fill_until_ready(const Channel& channel) {
  while (pipe_) {
    std::array<pollfd, 2> waits{{{channel.descriptor(), POLLIN, 0}, {pipe_.number(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), -1);
    if (waits[0].revents != 0) return;
    take_some();
  }
}

void Spool::replay(const std::function<void(std::string_view)>& output) {
  while (take_some()) {
  }
  pipe_ = {};
  for (off_t offset = 0; write_error_ == 0;) {
    const ssize_t count = pread(file_.number(), buffer_.data(), buffer_.size(), offset);
    if (count == 0) return;
    if (count < 0) write_error_ = errno;
    if (count > 0) output({buffer_.data(), static_cast<size_t>(count)});
    offset += count;
  }
  if (write_error_ == ENOMEM) {
    throw Error("gave up before memory ran out: there is no room to take the dump in.",
                "Run biopsy on the host, or raise the limit. If TMPDIR is a tmpfs, name a disk.");
  }
  throw Error(fmt::format("cannot keep the dump in {}: {}.", folder_, describe_errno(write_error_)),
              "Name a folder with more room in TMPDIR.");
}

}  // namespace biopsy::guardian
