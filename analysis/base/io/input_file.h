#pragma once

#include <atomic>
#include <optional>
#include <span>
#include <string>

#include "base/io/descriptor.h"
#include "base/monitor.h"

namespace biopsy {

// The bytes of a file, a pipe or ("-") standard input, as they are. Reports progress, and can be
// cancelled while it waits for a pipe.
class InputFile {
 public:
  InputFile(const std::string& path, Monitor& monitor);

  // For messages: the path, or "standard input".
  const std::string& name() const { return name_; }

  // At least one byte, or 0 at the end.
  size_t read(std::span<char> into);

  uint64_t total_bytes() const { return total_bytes_; }

  // The two halves of read(), for a file that has a size. The first is for any one thread at a
  // time.
  size_t read_unwatched(std::span<char> into);
  void report_progress() { monitor_.progress("reading", done_bytes_, total_bytes_); }

 private:
  std::optional<size_t> try_to_read(std::span<char> into);
  [[noreturn]] void fail(int error) const;

  std::string name_;
  Monitor& monitor_;
  Descriptor file_;
  std::atomic<uint64_t> done_bytes_ = 0;
  uint64_t total_bytes_ = 0;  // 0 for a pipe
};

}  // namespace biopsy
