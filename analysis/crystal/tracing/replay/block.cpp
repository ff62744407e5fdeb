#include "crystal/tracing/replay/block.h"

#include <algorithm>

#include "base/io/byte_scan.h"
#include "base/text.h"

namespace biopsy::crystal {
namespace {

constexpr size_t kBlockBytes = size_t{256} << 10;
constexpr size_t kLongestCarry = size_t{8} << 10;
constexpr size_t kNone = std::string_view::npos;

// The runtime cuts a record here, newline and all, so the next one follows on the same line.
constexpr size_t kLongestRecord = 512;

// Where the record starts whose kThreadField is at `field`, or kNone.
size_t start_of_record(std::string_view text, size_t field) {
  constexpr size_t kLongestOperationAndTime = 64;
  const size_t from = field - std::min(field, kLongestOperationAndTime);
  const std::string_view before = text.substr(from, field - from);
  size_t start = kNone;
  for (const std::string_view section : {"sched.", "gc.", "evloop."}) {
    const size_t found = before.rfind(section);
    if (found != kNone && (start == kNone || from + found > start)) start = from + found;
  }
  return start;
}

// The first record that does not start the line, or kNone.
size_t find_later_record(std::string_view line) {
  for (size_t field = 0; (field = line.find(kThreadField, field)) != kNone; ++field) {
    const size_t start = start_of_record(line, field);
    if (start != kNone && start > 0) return start;
  }
  return kNone;
}

}  // namespace

TraceBlock::TraceBlock() : text_(kBlockBytes + 1 + kScanPadding) {}

void TraceBlock::start(std::string_view carried) {
  size_ = carried.copy(text_.data(), kBlockBytes);
}

std::span<char> TraceBlock::room() {
  return {text_.data() + size_, kBlockBytes - size_};
}

void TraceBlock::carry_over(std::string& carried) {
  const size_t from = size_ - std::min(size_, kLongestCarry);
  const std::string_view tail(text_.data() + from, size_ - from);
  size_t kept = tail.rfind('\n') + 1;
  if (kept == 0 && from > 0) {
    // A very long line: text, or cut records, of which none may be split.
    const size_t field = tail.rfind(kThreadField);
    const size_t start = field == kNone ? kNone : start_of_record(tail, field);
    kept = start != kNone ? start : tail.size() - kLongestRecord;
  }
  carried = tail.substr(kept);
  size_ = from + kept;
}

const TraceBatch& TraceBlock::parse() {
  batch_.events.clear();
  batch_.unknown_events = batch_.skipped_lines = 0;
  text_[size_] = '\n';
  const char* end = text_.data() + size_;
  for (const char* at = text_.data(); at < end;) {
    const char* newline = static_cast<const char*>(std::memchr(at, '\n', end + 1 - at));
    const std::string_view line(at, newline);
    const bool is_plain = !line.empty() && line.size() < kLongestRecord && newline != end &&
                          static_cast<uint8_t>(line.back()) > ' ';
    if (!is_plain || add_event(line, false) != RecordIs::kEvent) parse_lines(line, newline != end);
    at = newline + 1;
  }
  return batch_;
}

// A carriage return ends a line too.
void TraceBlock::parse_lines(std::string_view text, bool is_ended) {
  for (size_t end = 0; (end = text.find('\r')) != kNone; text.remove_prefix(end + 1)) {
    parse_line(text.substr(0, end), true);
  }
  parse_line(text, is_ended);
}

void TraceBlock::parse_line(std::string_view line, bool is_ended) {
  while (line.ends_with(' ')) line.remove_suffix(1);
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());

  bool has_text = false;
  while (!line.empty()) {
    const bool is_long = line.size() >= kLongestRecord && !line.starts_with("biopsy.");
    const std::string_view record = is_long ? line.substr(0, kLongestRecord) : line;
    if (add(record, is_long || !is_ended)) {
      line.remove_prefix(record.size());
    } else {
      has_text = true;
      line.remove_prefix(std::min(find_later_record(line), line.size()));
    }
  }
  if (has_text) ++batch_.skipped_lines;
}

inline RecordIs TraceBlock::add_event(std::string_view record, bool is_cut) {
  TraceEvent& event = batch_.events.emplace_back(is_cut);
  const RecordIs found = parse_record(record, repeated_, event);
  if (found != RecordIs::kEvent) batch_.events.pop_back();
  return found;
}

bool TraceBlock::add(std::string_view record, bool is_cut) {
  const RecordIs found = add_event(record, is_cut);
  if (found == RecordIs::kEvent) return true;
  // Text that runs into a known operation makes it look like an unknown one.
  if (found == RecordIs::kText || find_later_record(record) < record.find(' ')) return false;
  ++batch_.unknown_events;
  return true;
}

}  // namespace biopsy::crystal
