#include "heap/dump_format/parsing/scanner.h"

#include "base/io/byte_scan.h"
#include "base/text.h"
#include "heap/dump_format/parsing/line_parsers.h"
#include "heap/graph/hash.h"

namespace biopsy::dump_format {
namespace {

constexpr size_t kUnescapedBytes = 64 << 10;

bool resembles_record(std::string_view line) {
  line = trim(line);
  if (line.empty()) return false;
  for (const std::string_view opening : {"{\"address\":\"0x", "{\"type\":\"ROOT\""}) {
    if (opening.starts_with(line) || line.find(opening) != line.npos) return true;
  }
  if (!line.starts_with('{')) return false;
  return line.find("\"0x") != line.npos || line.find("\"ROOT\"") != line.npos;
}

void add_hashes(const HeapColumns& columns, Record& record) {
  if (columns.hashes && record.value_hash == 0 && record.text.data() != nullptr &&
      (record.tag == "STRING" || record.tag == "SYMBOL")) {
    record.value_hash = hash_bytes(record.text);
  }
  if (columns.sites && !(record.file.empty() && record.method.empty() && record.line == 0)) {
    record.site_hash = hash_bytes(record.method, hash_bytes(record.file) + record.line);
  }
}

// Copying a record that the compiler cannot see is quicker than the way it clears one.
[[gnu::noinline]] Record blank_record() {
  return {};
}

// They would be taken for the next record's.
inline void drop_spare_notes(RecordBatch& batch) {
  if (!batch.notes.empty() && batch.notes.size() > batch.references.size())
    batch.notes.resize(batch.references.size());
}

// Reads the record at `at` into the batch's last Record, and moves `at` to the newline after it.
bool scan_record(const char*& at, const char* text_end, RecordBatch& batch) {
  Record& record = batch.records.back();
  const size_t references_before = batch.references.size();
  if (*at != '{' && std::string_view(at, text_end).starts_with(kByteOrderMark))
    at += kByteOrderMark.size();
  const char* start = at;
  if (const char* end = parse_ruby_layout(start, text_end, record, batch)) {
    record.source = {start, end};
    at = *end == '\n' ? end : find_in_line<>(end);
    return true;
  }
  record = {};
  batch.references.resize(references_before);
  drop_spare_notes(batch);
  at = find_in_line<>(start);
  const std::string_view line(start, at);
  const JsonLine outcome = parse_json_line(line, record, batch);
  record.source = trim(line);
  if (outcome == JsonLine::kMalformed && resembles_record(line)) {
    batch.last_skipped_line = batch.lines + 1;
    if (batch.skipped_lines++ == 0) batch.first_skipped_line = batch.last_skipped_line;
  }
  return outcome == JsonLine::kRecord;
}

}  // namespace

void scan_records(std::string_view text, const HeapColumns& columns, RecordBatch& batch) {
  batch.records.clear();
  batch.references.clear();
  batch.unescaped.grow_to(kUnescapedBytes);
  batch.unescaped_bytes = 0;
  batch.decoded.clear();
  batch.notes.clear();
  batch.version.reset();
  batch.lines = batch.skipped_lines = 0;

  static const Record blank = blank_record();
  const char* text_end = text.data() + text.size();
  for (const char* at = text.data(); at < text_end; ++at, ++batch.lines) {
    const size_t references_before = batch.references.size();
    Record& record = batch.records.emplace_back(blank);
    if (scan_record(at, text_end, batch) && !record.is_filler()) {
      record.first_reference = references_before;
      record.reference_count = batch.references.size() - references_before;
      add_hashes(columns, record);
    } else {
      batch.records.pop_back();
      batch.references.resize(references_before);
    }
    drop_spare_notes(batch);
  }
}

}  // namespace biopsy::dump_format
