#pragma once

#include <optional>
#include <string_view>

#include "profile/formats/lines.h"
#include "profile/formats/units.h"

namespace biopsy::callgrind {

// What the "key: value" lines of a callgrind file have said so far.
struct Header {
  bool is_valgrinds = false;
  bool is_ours = false;
  std::string_view events;  // the first one is read
  ScaledMeasure unit;
  bool counts_calls = true;
  size_t positions = 1;  // before a line's costs
  std::optional<size_t> line_position = 0;
  std::optional<double> totals;
  std::string mode;
  std::optional<Duration> period;
  Duration duration{};

  void read(std::string_view key, std::string_view value, const Lines& lines);
};

// Takes the first word off `text`.
std::string_view take_word(std::string_view& text);

// Decimal, or hexadecimal after "0x".
uint64_t parse_number(std::string_view word, const Lines& lines);

}  // namespace biopsy::callgrind
