#include "heap/dump_format/parsing/record_stream.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/budget/budget.h"
#include "base/error.h"
#include "base/io/byte_scan.h"
#include "base/io/input_stream.h"
#include "base/numbers.h"
#include "heap/dump_format/parsing/file_scan.h"
#include "heap/dump_format/parsing/scan_pool.h"
#include "heap/dump_format/refusal.h"

namespace biopsy::dump_format {
namespace {

constexpr size_t kChunkBytes = size_t{256} << 10;
constexpr size_t kSlack = 1 + kScanPadding;  // for a last newline too
constexpr size_t kLongestLine = size_t{2} << 30;
constexpr size_t kLongestPreamble = size_t{64} << 20;

// How much of `text` is whole records. A newline may also be a byte of a name, so one that comes
// before an opening is the better place to cut.
size_t whole_records_in(std::string_view text) {
  constexpr size_t kLookBack = 1 << 15;
  const size_t last = text.rfind('\n');
  if (last == text.npos) return 0;
  const size_t from = last - std::min(last, kLookBack);
  const size_t opening = text.substr(from).rfind("\n{\"address\":\"0x");
  return (opening == text.npos ? last : from + opening) + 1;
}

// A chunk that is over the usual size holds one long line, so only its newest part can end it.
size_t whole_records_in(const Chunk& chunk) {
  const size_t searched = chunk.filled - std::min(chunk.filled, kChunkBytes);
  const size_t whole = whole_records_in(chunk.text().substr(searched));
  return whole == 0 ? 0 : searched + whole;
}

void move_end(Chunk& chunk, size_t from, Chunk& into) {
  into.filled = chunk.text().substr(from).copy(into.buffer.begin(), kChunkBytes);
  chunk.filled = from;
}

}  // namespace

RecordStream::RecordStream(std::string name, const HeapColumns& columns, Monitor& monitor,
                           Consumer consume)
    : name_(std::move(name)),
      columns_(columns),
      monitor_(monitor),
      consume_(std::move(consume)),
      pool_(std::make_unique<ScanPool>(columns)) {
  filling_ = fresh_chunk();
}

RecordStream::~RecordStream() = default;

void RecordStream::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const std::span<char> space = free_space();
    const size_t count = bytes.copy(space.data(), space.size());
    filling_->filled += count;
    bytes.remove_prefix(count);
  }
}

void RecordStream::read_all(InputStream& input, Consuming consuming) {
  for (;;) {
    const size_t count = input.read(free_space());
    if (count == 0) return;
    filling_->filled += count;
    InputFile* file = input.plain_file();
    if (consuming == Consuming::kOnAnyThread && file != nullptr && has_records_ &&
        filling_->buffer.size() == kChunkBytes + kSlack) {
      read_on_all_cores(*file);
      consuming = Consuming::kOnThisThread;
    }
  }
}

// Leaves in filling_ the file's end, or the start of a line that may be too long.
void RecordStream::read_on_all_cores(InputFile& file) {
  consume_scanned(true);
  spare_.clear();
  pool_ = std::make_unique<ScanPool>(columns_);  // its threads end
  scan_file(columns_, {.read = [&](Chunk& chunk) { return read_whole_lines(file, chunk); },
                       .consume = [&](const Chunk& chunk) { consume_chunk(chunk); },
                       .watch = [&] { file.report_progress(); }});
}

bool RecordStream::read_whole_lines(InputFile& file, Chunk& chunk) {
  if (chunk.buffer.size() != kChunkBytes + kSlack) chunk = {FlatArray<char>(kChunkBytes + kSlack)};
  move_end(*filling_, 0, chunk);
  while (chunk.filled <= kLongestPreamble) {
    if (chunk.filled + kSlack < chunk.buffer.size()) {
      const size_t count =
          file.read_unwatched({chunk.buffer.begin() + chunk.filled, chunk.buffer.end() - kSlack});
      if (count == 0) break;
      chunk.filled += count;
    } else if (const size_t whole = whole_records_in(chunk)) {
      move_end(chunk, whole, *filling_);
      return true;
    } else {
      chunk.buffer.grow_to(chunk.buffer.size() + kChunkBytes);
    }
  }
  std::swap(chunk, *filling_);
  return false;
}

uint64_t RecordStream::finish() {
  remember_start(filling_->text());
  const bool ends_in_mid_line = filling_->filled > 0 && filling_->text().back() != '\n';
  if (ends_in_mid_line) filling_->buffer[filling_->filled++] = '\n';
  submit(std::move(filling_));
  consume_scanned(true);
  spare_.clear();
  pool_.reset();
  Budget::current().give_back();
  if (!has_records_) refuse_input(name_, start_);

  const bool is_cut = ends_in_mid_line && skipped_lines_ > 0 && last_skipped_line_ == lines_;
  if (const uint64_t unreadable = skipped_lines_ - (is_cut ? 1 : 0)) {
    monitor_.warn(fmt::format("{}: skipped {} that could not be read, starting at line {}.", name_,
                              format_count(unreadable, "line"), first_skipped_line_));
  }
  if (is_cut) {
    monitor_.warn(fmt::format(
        "{} is cut short: line {} is incomplete and was skipped. Later objects are missing, "
        "so what only they hold counts as unreachable.",
        name_, lines_));
  }
  return skipped_lines_;
}

std::span<char> RecordStream::free_space() {
  if (filling_->filled + kSlack == filling_->buffer.size()) pass_on_whole_lines();
  return {filling_->buffer.begin() + filling_->filled, filling_->buffer.end() - kSlack};
}

void RecordStream::pass_on_whole_lines() {
  monitor_.check();
  remember_start(filling_->text());
  const size_t whole = whole_records_in(*filling_);
  if (whole == 0) return make_room_for_long_line();
  std::unique_ptr<Chunk> next = fresh_chunk();
  move_end(*filling_, whole, *next);
  submit(std::exchange(filling_, std::move(next)));
}

void RecordStream::make_room_for_long_line() {
  if (filling_->filled > kLongestPreamble) {
    consume_scanned(true);
    const std::string_view opening = filling_->text().substr(0, 256);
    if (!has_records_ && opening.find("\"0x") == opening.npos) refuse_input(name_, start_);
    if (filling_->filled > kLongestLine) {
      throw Error(fmt::format("cannot read {}: line {} is longer than the limit of {}.", name_,
                              lines_ + 1, format_bytes(kLongestLine)));
    }
  }
  filling_->buffer.grow_to(filling_->buffer.size() + kChunkBytes);
}

std::unique_ptr<Chunk> RecordStream::fresh_chunk() {
  std::unique_ptr<Chunk> chunk;
  if (spare_.empty()) {
    chunk = std::make_unique<Chunk>();
  } else {
    chunk = std::move(spare_.back());
    spare_.pop_back();
  }
  chunk->buffer.grow_to(kChunkBytes + kSlack);
  return chunk;
}

void RecordStream::submit(std::unique_ptr<Chunk> chunk) {
  pool_->add(std::move(chunk));
  consume_scanned(false);
}

void RecordStream::consume_scanned(bool all) {
  while (std::unique_ptr<Chunk> chunk = pool_->take(all)) {
    consume_chunk(*chunk);
    if (chunk->buffer.size() == kChunkBytes + kSlack) spare_.push_back(std::move(chunk));
  }
}

void RecordStream::consume_chunk(const Chunk& chunk) {
  const RecordBatch& batch = chunk.batch;
  if (batch.skipped_lines > 0) {
    if (skipped_lines_ == 0) first_skipped_line_ = lines_ + batch.first_skipped_line;
    last_skipped_line_ = lines_ + batch.last_skipped_line;
    skipped_lines_ += batch.skipped_lines;
  }
  lines_ += batch.lines;
  bytes_ += chunk.filled;
  has_records_ = has_records_ || !batch.records.empty();
  if (!has_records_ && bytes_ > kLongestPreamble) refuse_input(name_, start_);
  consume_(batch);
}

void RecordStream::remember_start(std::string_view text) {
  if (!start_.empty()) return;
  start_ = text.substr(0, 4096);
  refuse_if_other_format(name_, start_);
}

}  // namespace biopsy::dump_format
