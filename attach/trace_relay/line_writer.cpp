#include "attach/trace_relay/line_writer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/budget/budgeted_writes.h"

namespace biopsy::tracing {
namespace {

constexpr size_t kMostWaitingBytes = 16 << 20;
constexpr size_t kFilePieceBytes = 256 << 10;
constexpr int kLookMilliseconds = 20;

}  // namespace

class LineWriter::Writer {
 public:
  Writer(Descriptor output, bool is_our_own) : output_(std::move(output)), is_our_own_(is_our_own) {
    struct stat status {};
    is_file_ = fstat(output_.number(), &status) == 0 && S_ISREG(status.st_mode);
    is_in_memory = is_file_ && BudgetedWrites(output_.number()).is_in_memory();
  }

  void run() {
    while (error == 0 && !is_closed) {
      std::string lines;
      {
        std::unique_lock lock(mutex);
        wake.wait_for(lock, std::chrono::milliseconds(kLookMilliseconds),
                      [&] { return !waiting.empty() || is_closed; });
        lines.swap(waiting);
      }
      if (lines.empty()) is_writable(0);
      write_lines(lines);
    }
    output_ = {};
  }

  std::mutex mutex;
  std::condition_variable wake;
  std::string waiting;
  std::atomic<uint64_t> bytes_added = 0, bytes_written = 0, lines_left = 0;
  std::atomic<int> error = 0;
  std::atomic<bool> is_closed = false;
  bool is_in_memory = false;

 private:
  // Also notices a reader that has gone.
  bool is_writable(int milliseconds) {
    pollfd wait{output_.number(), POLLOUT, 0};
    poll(&wait, 1, milliseconds);
    if ((wait.revents & (POLLERR | POLLHUP | POLLNVAL)) != 0) error = EPIPE;
    return wait.revents == POLLOUT;
  }

  // Most of a pipe that the target shares is left to it, or its own next line would block.
  bool would_crowd_the_target() const {
    int held = 0;
    const int size = is_our_own_ ? -1 : fcntl(output_.number(), F_GETPIPE_SZ);
    return size > 0 && ioctl(output_.number(), FIONREAD, &held) == 0 && held > 0 &&
           held + PIPE_BUF > size / 4;
  }

  // In pieces that end with a line, and that the kernel does not mix with another writer's.
  void write_lines(std::string_view lines) {
    while (!lines.empty() && error == 0 && !is_closed) {
      if (!is_writable(kLookMilliseconds)) continue;
      if (would_crowd_the_target()) {
        usleep(1000);
        continue;
      }
      std::string_view piece = lines.substr(0, is_file_ ? kFilePieceBytes : PIPE_BUF);
      if (const size_t end = piece.rfind('\n'); end != std::string_view::npos) {
        piece = piece.substr(0, end + 1);
      }
      const ssize_t count = write(output_.number(), piece.data(), piece.size());
      if (count < 0 && errno != EAGAIN && errno != EINTR) fail(errno);
      if (count <= 0) continue;
      count_written(piece.substr(0, count));
      lines.remove_prefix(count);
    }
  }

  void count_written(std::string_view bytes) {
    if (const size_t end = bytes.rfind('\n'); end != std::string_view::npos) {
      whole_bytes_ = bytes_written + end + 1;
    }
    lines_left -= std::ranges::count(bytes, '\n');
    bytes_written += bytes.size();
  }

  // A full disk leaves no half of a line.
  void fail(int number) {
    if (is_file_ && is_our_own_ &&
        ftruncate(output_.number(), static_cast<off_t>(whole_bytes_)) == 0) {
      bytes_written = whole_bytes_;
    }
    error = number;
  }

  Descriptor output_;
  bool is_our_own_;
  bool is_file_ = false;
  uint64_t whole_bytes_ = 0;
};

LineWriter::LineWriter(Descriptor output, bool is_our_own)
    : writer_(std::make_shared<Writer>(std::move(output), is_our_own)) {
  std::thread([writer = writer_] { writer->run(); }).detach();
}

LineWriter::~LineWriter() {
  writer_->is_closed = true;
  writer_->wake.notify_one();
}

bool LineWriter::has_room() const {
  return writer_->bytes_added - writer_->bytes_written < kMostWaitingBytes;
}

void LineWriter::add(std::string_view lines) {
  writer_->bytes_added += lines.size();
  writer_->lines_left += std::ranges::count(lines, '\n');
  const std::lock_guard lock(writer_->mutex);
  writer_->waiting += lines;
}

uint64_t LineWriter::finish(Duration patience) {
  writer_->wake.notify_one();
  uint64_t seen = bytes_written();
  for (auto end = Clock::now() + patience;
       seen < writer_->bytes_added && error() == 0 && Clock::now() < end; usleep(500)) {
    if (bytes_written() == seen) continue;
    seen = bytes_written();
    end = Clock::now() + patience;
  }
  writer_->is_closed = true;
  return writer_->lines_left;
}

uint64_t LineWriter::bytes_written() const {
  return writer_->bytes_written;
}

uint64_t LineWriter::bytes_in_memory() const {
  const uint64_t written = writer_->is_in_memory ? 0 : bytes_written();
  return writer_->bytes_added - written;
}

int LineWriter::error() const {
  return writer_->error;
}

}  // namespace biopsy::tracing
