#include "profile/formats/callgrind/header.h"

#include <utility>

#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::callgrind {
namespace {

// The format has no units, but each producer has its own names for events.
ScaledMeasure measure_of(std::string_view event) {
  if (event == "Samples") return {kSampleCount};
  if (event == "Nanoseconds" || event == "ns") return {kTime};
  if (event == "Time_(10ns)") return {kTime, 10};
  if (event == "wall_time" || event == "process_time") return {kTime, 1e3};
  if (event == "Bytes" || event == "memory") return measure_from_file("", "bytes");
  return measure_from_file(event == "Ir" ? "instructions" : event, "count");
}

void read_events(Header& header, std::string_view events, const Lines& lines) {
  std::string_view earlier = std::exchange(header.events, events);
  const std::string_view event = take_word(events);
  if (event.empty()) lines.fail("names no event");
  if (!earlier.empty() && take_word(earlier) != event) lines.fail("changes the first event");
  header.unit = measure_of(event);
  if (event == "wall_time") header.mode = "wall";
  if (event == "process_time") header.mode = "cpu";
  // A sampler cannot count calls, though the format makes it give a number.
  if (counts_samples(header.unit.measure)) header.counts_calls = false;
}

void read_description(Header& header, std::string_view text, const Lines& lines) {
  const std::string_view key = take_word(text);
  const auto duration = [&] {
    return duration_from_file(static_cast<double>(parse_number(take_word(text), lines)));
  };
  if (key == "Mode:") header.mode = mode_from_file(text);
  if (key == "Calls:") header.counts_calls = false;
  if (key == "Period:") header.period = duration();
  if (key == "Duration:") header.duration = duration().value_or(Duration());
}

}  // namespace

std::string_view take_word(std::string_view& text) {
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  text = trim(text.substr(word.size()));
  return word;
}

uint64_t parse_number(std::string_view word, const Lines& lines) {
  const auto number =
      word.starts_with("0x") ? parse_unsigned(word.substr(2), 16) : parse_unsigned(word);
  if (!number) lines.fail("has something else where a number belongs");
  return *number;
}

void Header::read(std::string_view key, std::string_view value, const Lines& lines) {
  if (key == "creator") {
    is_valgrinds = value.starts_with("callgrind");
    is_ours = value.starts_with("biopsy");
  } else if (key == "version") {
    if (value != "1" && !value.starts_with('0')) lines.fail("names a version other than 1");
  } else if (key == "events") {
    read_events(*this, value, lines);
  } else if (key == "positions") {
    line_position.reset();
    for (positions = 0; !value.empty(); ++positions) {
      if (take_word(value) == "line") line_position = positions;
    }
    if (positions == 0 || positions > 3) lines.fail("should name one to three positions");
  } else if (key == "totals") {
    totals = totals.value_or(0) + static_cast<double>(parse_number(take_word(value), lines));
  } else if (key == "desc" && is_ours) {
    read_description(*this, value, lines);
  }
}

}  // namespace biopsy::callgrind
