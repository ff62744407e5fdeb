#include "base/io/compressor.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "base/error.h"

namespace biopsy {
namespace {

constexpr size_t kBufferBytes = 1 << 17;

class Plain : public Compressor {
 public:
  explicit Plain(Sink& out) : out_(out) {}
  void write(std::string_view bytes) override { out_.write(bytes); }

 private:
  Sink& out_;
};

// Both use their quickest level, since the copy holds memory until the dump is done.
class Gzip : public Compressor {
 public:
  explicit Gzip(Sink& out) : out_(out) {
    constexpr int kGzipHeader = 16;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, MAX_WBITS + kGzipHeader, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  Gzip(const Gzip&) = delete;
  ~Gzip() override { deflateEnd(&stream_); }

  void write(std::string_view bytes) override {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kBufferBytes))) {
      compress(bytes.substr(0, kBufferBytes), Z_NO_FLUSH);
    }
  }
  void finish() override { compress({}, Z_FINISH); }

 private:
  void compress(std::string_view bytes, int flush) {
    stream_.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream_.avail_in = bytes.size();
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(buffer_.data());
      stream_.avail_out = buffer_.size();
      deflate(&stream_, flush);
      out_.write({buffer_.data(), buffer_.size() - stream_.avail_out});
    } while (stream_.avail_out == 0);
  }

  Sink& out_;
  z_stream stream_{};
  std::string buffer_ = std::string(kBufferBytes, '\0');
};

class Zstd : public Compressor {
 public:
  explicit Zstd(Sink& out) : out_(out) {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
  }

  void write(std::string_view bytes) override { compress(bytes, ZSTD_e_continue); }
  void finish() override { compress({}, ZSTD_e_end); }

 private:
  void compress(std::string_view bytes, ZSTD_EndDirective directive) {
    ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
    size_t unflushed = 0;
    do {
      ZSTD_outBuffer output{buffer_.data(), buffer_.size(), 0};
      unflushed = ZSTD_compressStream2(context_.get(), &output, &input, directive);
      if (ZSTD_isError(unflushed) != 0) {
        throw Error(std::string("cannot compress: ") + ZSTD_getErrorName(unflushed) + ".");
      }
      out_.write({buffer_.data(), output.pos});
    } while (input.pos < input.size || (directive == ZSTD_e_end && unflushed != 0));
  }

  Sink& out_;
  std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string buffer_ = std::string(kBufferBytes, '\0');
};

}  // namespace

std::unique_ptr<Compressor> compressor_for(std::string_view path, Sink& out) {
  if (path.ends_with(".gz")) return std::make_unique<Gzip>(out);
  if (path.ends_with(".zst")) return std::make_unique<Zstd>(out);
  for (const std::string_view other : {".xz", ".bz2", ".zip", ".lz4", ".zstd"}) {
    if (!path.ends_with(other)) continue;
    throw UsageError("biopsy does not write " + std::string(other) + " files.",
                     "End the name in .gz or .zst.");
  }
  return std::make_unique<Plain>(out);
}

}  // namespace biopsy
