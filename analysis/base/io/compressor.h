#pragma once

#include <memory>
#include <string_view>

#include "base/io/sink.h"

namespace biopsy {

// Passes bytes on to another sink, compressed or not.
class Compressor : public Sink {
 public:
  virtual void finish() {}
};

// gzip for a name that ends in ".gz", zstd for ".zst", and none for any other.
std::unique_ptr<Compressor> compressor_for(std::string_view path, Sink& out);

}  // namespace biopsy
