#pragma once

#include <functional>
#include <memory>
#include <string>

#include "base/io/sink.h"
#include "base/monitor.h"
#include "heap/dump_format/record.h"

namespace biopsy {
class InputFile;
class InputStream;
}  // namespace biopsy

namespace biopsy::dump_format {

struct Chunk;
class ScanPool;

// Turns a dump's bytes, in pieces of any size, into batches of records. Scanning uses several
// cores, but `consume` and the monitor are called in order and on the calling thread alone.
// Throws an Error as soon as it is clear that the input is not a dump.
class RecordStream : public Sink {
 public:
  using Consumer = std::function<void(const RecordBatch&)>;

  // `name` is for messages.
  RecordStream(std::string name, const HeapColumns& columns, Monitor& monitor, Consumer consume);
  ~RecordStream() override;

  void write(std::string_view bytes) override;

  // On any thread, batches still come one at a time and in order, and a large file is read faster.
  enum class Consuming : bool { kOnThisThread, kOnAnyThread };

  // Like write() for all of `input`, without the copy.
  void read_all(InputStream& input, Consuming consuming = Consuming::kOnThisThread);

  // Consumes the rest, warns of skipped lines, and returns how many there were.
  uint64_t finish();

 private:
  std::span<char> free_space();
  void read_on_all_cores(InputFile& file);
  bool read_whole_lines(InputFile& file, Chunk& chunk);
  void pass_on_whole_lines();
  void make_room_for_long_line();
  std::unique_ptr<Chunk> fresh_chunk();
  void submit(std::unique_ptr<Chunk> chunk);
  void consume_scanned(bool all);
  void consume_chunk(const Chunk& chunk);
  void remember_start(std::string_view text);

  std::string name_;
  HeapColumns columns_;
  Monitor& monitor_;
  Consumer consume_;
  std::unique_ptr<ScanPool> pool_;
  std::unique_ptr<Chunk> filling_;
  std::vector<std::unique_ptr<Chunk>> spare_;

  std::string start_;
  bool has_records_ = false;
  uint64_t bytes_ = 0;
  uint64_t lines_ = 0;
  uint64_t skipped_lines_ = 0;
  uint64_t first_skipped_line_ = 0;
  uint64_t last_skipped_line_ = 0;
};

}  // namespace biopsy::dump_format
