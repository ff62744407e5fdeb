#include "attach/trace_relay/transcript.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::tracing {
namespace {

constexpr uint64_t kEndLineBytes = 32;

// The runtime cuts a line at 512 bytes, and its newline with it.
constexpr size_t kLongestLine = 4096;

std::optional<Duration> time_of(std::string_view line) {
  line.remove_prefix(line.find(' ') + 1);
  const auto time = parse_unsigned(line.substr(0, line.find_first_of(" \n")));
  return time ? std::optional(Duration(*time)) : std::nullopt;
}

std::string_view last_line_of(std::string_view lines) {
  lines.remove_suffix(1);
  return lines.substr(lines.rfind('\n') + 1);
}

}  // namespace

Transcript::Transcript(LineWriter& writer, uint64_t max_bytes, Duration start)
    : writer_(writer), room_(max_bytes - std::min(max_bytes, kEndLineBytes)), latest_(start) {
  write_if_it_fits(fmt::format("biopsy.trace {} version=1\n", start.count()));
}

void Transcript::add(std::string_view bytes, bool may_have_overflowed) {
  const size_t whole = bytes.rfind('\n') + 1;
  if (whole > 0 && unfinished_line_.empty()) {
    add_lines(bytes.substr(0, whole));
  } else if (whole > 0) {
    add_lines(std::exchange(unfinished_line_, {}).append(bytes.substr(0, whole)));
  }
  unfinished_line_ += bytes.substr(whole);
  if (unfinished_line_.size() > kLongestLine) add_lines(std::exchange(unfinished_line_, {}) + '\n');
  if (may_have_overflowed) drop(1, latest_);
}

void Transcript::add_lines(std::string_view lines) {
  if (is_full()) return;
  const Duration first = std::max(latest_, time_of(lines).value_or(latest_));
  mark_collection(first);
  latest_ = std::max(latest_, time_of(last_line_of(lines)).value_or(latest_));
  if (!writer_.has_room()) return drop(std::ranges::count(lines, '\n'), first);
  mark_gap();
  if (lines.size() <= room_) return write(lines);
  const size_t fitting = lines.substr(0, room_).rfind('\n') + 1;
  write(lines.substr(0, fitting));
  full_at_ = time_of(lines.substr(fitting)).value_or(first);
}

// It is kept until the next line, before which it must have ended. What does not fit between two
// lines is the time of other collections, which fell between looks.
void Transcript::add_collection(Duration start, Duration end) {
  if (collection_ && collection_->second == start) {
    collection_->second = end;
    return;
  }
  mark_collection(start);
  collection_.emplace(start, end);
}

void Transcript::mark_collection(Duration latest_end) {
  if (!collection_) return;
  const auto [seen_from, seen_to] = *std::exchange(collection_, std::nullopt);
  const Duration start = std::max(seen_from, latest_);
  const Duration placed = std::max(Duration(), std::min(seen_to, latest_end) - start);
  const Duration unplaced = held_since_ ? Duration() : seen_to - seen_from - placed;
  mark(fmt::format("biopsy.collect {} duration={} unplaced={}\n", start.count(), placed.count(),
                   unplaced.count()));
}

void Transcript::hold(Duration since) {
  if (held_since_) return;
  held_since_ = std::max(since, latest_);
  mark_collection(*held_since_);
  mark(fmt::format("biopsy.held {}\n", held_since_->count()));
}

void Transcript::release(Duration since) {
  if (!std::exchange(held_since_, std::nullopt)) return;
  latest_ = std::max(latest_, since);
  mark(fmt::format("biopsy.continued {}\n", latest_.count()));
}

// In a gap it would say nothing.
void Transcript::mark(std::string_view line) {
  if (!is_full() && gap_lines_ == 0 && writer_.has_room()) write_if_it_fits(line);
}

void Transcript::drop(uint64_t lines, Duration time) {
  if (is_full()) return;
  if (gap_lines_ == 0) gap_start_ = time;
  gap_lines_ += lines;
  dropped_ += lines;
}

void Transcript::mark_gap() {
  if (gap_lines_ == 0) return;
  write_if_it_fits(fmt::format("biopsy.dropped {} lines={}\n", gap_start_.count(),
                               std::exchange(gap_lines_, 0)));
}

void Transcript::end(Duration now, std::string_view last_lines) {
  mark_collection(now);
  mark_gap();
  const auto time = full_at_.value_or(held_since_.value_or(now)).count();
  for (const std::string_view line : split(last_lines, '\n')) {
    const size_t space = std::min(line.find(' '), line.size());
    write_if_it_fits(fmt::format("{} {}{}\n", line.substr(0, space), time, line.substr(space)));
  }
  writer_.add(fmt::format("biopsy.end {}\n", time));
}

void Transcript::write(std::string_view lines) {
  room_ -= lines.size();
  writer_.add(lines);
}

void Transcript::write_if_it_fits(std::string_view line) {
  if (line.size() <= room_) return write(line);
  room_ = 0;
  if (!is_full()) full_at_ = latest_;
}

}  // namespace biopsy::tracing
