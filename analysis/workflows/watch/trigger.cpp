#include "workflows/watch/trigger.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

using Unit = GaugeSpelling::Unit;

std::optional<double> parse_limit(std::string_view text, Unit unit) {
  if (unit == Unit::kMilliseconds) {
    if (!text.ends_with('s') && !text.ends_with('m') && !text.ends_with('h')) return std::nullopt;
    const auto time = parse_duration(text);
    return time ? std::optional(in_milliseconds(*time)) : std::nullopt;
  }
  if (unit == Unit::kPercent && text.ends_with('%')) text.remove_suffix(1);
  const auto number = unit == Unit::kBytes ? parse_bytes(text) : parse_unsigned(text);
  return number ? std::optional(static_cast<double>(*number)) : std::nullopt;
}

UsageError not_a_condition(std::string_view text) {
  std::vector<std::string> words;
  for (const GaugeSpelling& each : kGauges) words.emplace_back(each.word);
  return UsageError(fmt::format("watch: \"{}\" is not a condition.", text),
                    fmt::format("Quote one such as 'rss>2G', 'cpu>90% for 30s', 'memory>80%', "
                                "'oom<2m' or 'stuck'. It can "
                                "name: {}.",
                                join(words, ", ")));
}

}  // namespace

std::optional<Duration> parse_longest_age(std::string_view condition) {
  const std::vector<std::string_view> sides = split(condition, '>');
  if (sides.size() != 2 || trim(sides[0]) != "age" ||
      !parse_limit(trim(sides[1]), Unit::kMilliseconds)) {
    return std::nullopt;
  }
  return parse_duration(trim(sides[1]));
}

Trigger::Trigger(std::string condition, Duration cooldown)
    : condition_(std::move(condition)), cooldown_(cooldown) {
  constexpr std::string_view kFor = " for ";
  std::string_view test = condition_;
  if (const size_t at = test.find(kFor); at != std::string_view::npos) {
    const auto lasting = parse_duration(trim(test.substr(at + kFor.size())));
    if (!lasting) throw not_a_condition(condition_);
    lasting_ = *lasting;
    test = test.substr(0, at);
  }
  if (trim(test) == "stuck") return;

  const size_t sign = test.find_first_of("<>");
  const auto named = std::ranges::find(kGauges, trim(test.substr(0, sign)), &GaugeSpelling::word);
  if (sign == std::string_view::npos || named == kGauges.end()) throw not_a_condition(condition_);
  const auto limit = parse_limit(trim(test.substr(sign + 1)), named->unit);
  if (!limit) throw not_a_condition(condition_);
  gauge_ = named->gauge;
  is_upper_limit_ = test[sign] == '>';
  limit_ = *limit;
}

// An unknown figure breaks a streak, but does not show that the condition has ended.
std::optional<int> Trigger::check(const Reading& reading, Clock::time_point now) {
  std::map<int, State> present;
  std::optional<int> fired;
  for (const Vitals& process : reading.processes) {
    State& state = present[process.pid] = states_[process.pid];
    const std::optional<double> value = leaves_room_ && process.time_for_copy
                                            ? in_milliseconds(*process.time_for_copy)
                                            : process[gauge_];
    const bool is_guess = gauge_ == Gauge::kTimeToOom && !is_upper_limit_ &&
                          value > in_milliseconds(process.foresight);
    if (!value || is_guess || !(is_upper_limit_ ? *value > limit_ : *value < limit_)) {
      state.holds_since.reset();
      if (value) state.has_fired = false;
      continue;
    }
    if (!state.holds_since) state.holds_since = now;
    const bool is_cooling = state.last_fired && now - *state.last_fired < cooldown_;
    if (fired || is_cooling || state.has_fired || now - *state.holds_since < lasting_) continue;
    state.has_fired = true;
    state.last_fired = now;
    fired = process.pid;
  }
  states_ = std::move(present);
  return fired;
}

}  // namespace biopsy
