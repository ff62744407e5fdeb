#include "base/io/input_decoder.h"

#include <algorithm>
#include <climits>

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/error.h"

namespace biopsy {
namespace {

class GzipDecoder : public InputDecoder {
 public:
  GzipDecoder() {
    constexpr int kGzipHeader = 16;
    if (inflateInit2(&stream_, MAX_WBITS + kGzipHeader) != Z_OK) throw std::bad_alloc();
  }
  GzipDecoder(const GzipDecoder&) = delete;
  ~GzipDecoder() override { inflateEnd(&stream_); }

  size_t decode(std::string_view& input, std::span<char> output) override {
    if (complete_) {
      // Zeros may pad the end, and another member may follow, as after `cat a.gz b.gz`.
      input.remove_prefix(std::min(input.find_first_not_of('\0'), input.size()));
      if (input.empty()) return 0;
      inflateReset(&stream_);
    }
    const uInt room = std::min<size_t>(output.size(), UINT_MAX);
    stream_.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream_.avail_in = input.size();
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = room;
    const int status = inflate(&stream_, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
      throw Error(std::string("gzip: ") + (stream_.msg != nullptr ? stream_.msg : zError(status)));
    }
    complete_ = status == Z_STREAM_END;
    input.remove_prefix(input.size() - stream_.avail_in);
    return room - stream_.avail_out;
  }

  bool is_complete() const override { return complete_; }

 private:
  z_stream stream_{};
  bool complete_ = false;
};

class ZstdDecoder : public InputDecoder {
 public:
  ZstdDecoder() {
    constexpr int kLongestWindowBits = 31;  // zstd --long=31
    if (!stream_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(stream_.get(), ZSTD_d_windowLogMax, kLongestWindowBits);
  }

  size_t decode(std::string_view& input, std::span<char> output) override {
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    ZSTD_outBuffer to{output.data(), output.size(), 0};
    if (complete_ && input.empty()) return 0;
    const size_t status = ZSTD_decompressStream(stream_.get(), &to, &from);
    if (ZSTD_isError(status) != 0) throw Error(std::string("zstd: ") + ZSTD_getErrorName(status));
    complete_ = status == 0;
    input.remove_prefix(from.pos);
    return to.pos;
  }

  bool is_complete() const override { return complete_; }

 private:
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> stream_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool complete_ = false;
};

}  // namespace

std::unique_ptr<InputDecoder> decoder_for(std::string_view start) {
  if (start.starts_with("\x1f\x8b")) return std::make_unique<GzipDecoder>();
  // pzstd starts with a skippable frame.
  if (start.starts_with("\x28\xb5\x2f\xfd") || start.starts_with("\x50\x2a\x4d\x18")) {
    return std::make_unique<ZstdDecoder>();
  }
  return nullptr;
}

}  // namespace biopsy
