#pragma once

#include <memory>
#include <span>
#include <string_view>

namespace biopsy {

// Undoes one kind of compression.
class InputDecoder {
 public:
  virtual ~InputDecoder() = default;

  // Takes bytes off the front of `input`, and returns how many it wrote. Throws an Error whose
  // text is the library's reason.
  virtual size_t decode(std::string_view& input, std::span<char> output) = 0;

  // Whether the input could properly end here.
  virtual bool is_complete() const = 0;
};

// For a stream with these first bytes; null unless it is gzip or zstd.
std::unique_ptr<InputDecoder> decoder_for(std::string_view start);

}  // namespace biopsy
