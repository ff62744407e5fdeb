#include "base/io/input_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/numbers.h"

namespace biopsy {

InputStream::InputStream(const std::string& path, Monitor& monitor)
    : file_(path, monitor), monitor_(monitor), buffer_(size_t{1} << 17, '\0') {
  constexpr size_t kMagicBytes = 4;
  size_t filled = 0;
  for (size_t count = 1; count > 0 && filled < kMagicBytes; filled += count) {
    count = file_.read(std::span(buffer_).subspan(filled));
  }
  unread_ = {buffer_.data(), filled};
  decoder_ = decoder_for(unread_);
}

size_t InputStream::read(std::span<char> into) {
  const size_t count = read_content(into);
  refuse_endless_blanks({into.data(), count});
  return count;
}

// Every reader skips blank lines, and a few kilobytes can unpack to terabytes of them. Blanks
// without line ends may be a string's contents.
void InputStream::refuse_endless_blanks(std::string_view content) {
  constexpr uint64_t kMostBlankBytes = 4 << 20;
  constexpr uint64_t kMostLineEnds = 2;
  const auto ends_line = [](char c) { return c == '\n' || c == '\r'; };
  if (!std::ranges::all_of(content,
                           [&](char c) { return ends_line(c) || c == ' ' || c == '\t'; })) {
    blank_bytes_ = blank_lines_ = 0;
    return;
  }
  blank_bytes_ += content.size();
  blank_lines_ += std::ranges::count_if(content, ends_line);
  if (blank_bytes_ > kMostBlankBytes && blank_lines_ > kMostLineEnds) {
    throw Error(fmt::format("cannot read {}: it has more than {} of blank lines in a row.", name(),
                            format_bytes(kMostBlankBytes)),
                "Check that this is the right file.");
  }
}

size_t InputStream::read_content(std::span<char> into) {
  if (!decoder_) {
    if (unread_.empty()) return file_.read(into);
    const size_t count = unread_.copy(into.data(), into.size());
    unread_.remove_prefix(count);
    return count;
  }
  while (!ended_) {
    monitor_.check();
    if (const size_t count = decode(into)) return count;
    if (!unread_.empty()) continue;
    unread_ = {buffer_.data(), file_.read(buffer_)};
    ended_ = unread_.empty();
    if (ended_ && !decoder_->is_complete()) {
      monitor_.warn(fmt::format("{} is cut short: its compressed data stops early.", name()));
    }
  }
  return 0;
}

size_t InputStream::decode(std::span<char> into) {
  try {
    return decoder_->decode(unread_, into);
  } catch (const Error& reason) {
    throw Error(fmt::format("cannot read {}: it is damaged ({}).", name(), reason.what()),
                "Copy or compress it again.");
  }
}

}  // namespace biopsy
