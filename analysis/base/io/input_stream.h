#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/io/input_decoder.h"
#include "base/io/input_file.h"

namespace biopsy {

// The content of a file or ("-") standard input, be it plain, gzip or zstd.
class InputStream {
 public:
  InputStream(const std::string& path, Monitor& monitor);
  InputStream(const InputStream&) = delete;

  const std::string& name() const { return file_.name(); }

  // At least one byte, or 0 at the end. Compressed data that stops early ends with a warning.
  // Throws after megabytes of blank lines.
  size_t read(std::span<char> into);

  // The file itself, if it has a size and the rest of the content is just what it reads. Else null.
  InputFile* plain_file() {
    return !decoder_ && unread_.empty() && file_.total_bytes() > 0 ? &file_ : nullptr;
  }

 private:
  size_t read_content(std::span<char> into);
  void refuse_endless_blanks(std::string_view content);
  size_t decode(std::span<char> into);

  InputFile file_;
  Monitor& monitor_;
  std::unique_ptr<InputDecoder> decoder_;
  std::string buffer_;
  std::string_view unread_;  // of buffer_
  bool ended_ = false;
  uint64_t blank_bytes_ = 0;  // of the latest reads that gave nothing else
  uint64_t blank_lines_ = 0;
};

}  // namespace biopsy
