#include "report/watch/readings.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>
#include <utility>

#include "base/io/json_writer.h"
#include "base/moment.h"
#include "base/numbers.h"
#include "base/text.h"
#include "report/memory/limits_text.h"

namespace biopsy {
namespace {

using Unit = GaugeSpelling::Unit;

constexpr int kJsonVersion = 1;
constexpr size_t kLongestTitle = 40;
constexpr size_t kMostTimersSent = 100;

bool is_whole(Unit unit) {
  return unit == Unit::kBytes || unit == Unit::kCount;
}

struct Timings {
  explicit Timings(std::vector<Duration> calls) {
    if (calls.empty()) return;
    std::ranges::sort(calls);
    const auto count = static_cast<double>(calls.size());
    mean = in_milliseconds(std::accumulate(calls.begin(), calls.end(), Duration())) / count;
    p95 = in_milliseconds(calls[(calls.size() * 95 - 1) / 100]);
    longest = in_milliseconds(calls.back());
  }

  std::optional<double> mean, p95, longest;
};

std::string cell(std::optional<double> value, Unit unit) {
  if (!value) return "?";
  if (std::isinf(*value)) return "-";
  if (unit == Unit::kPercent) return fmt::format("{:.0f}%", *value);
  if (unit == Unit::kMilliseconds) {
    return format_duration(Duration(static_cast<int64_t>(*value * 1e6)));
  }
  const auto whole = static_cast<uint64_t>(*value);
  return unit == Unit::kBytes ? format_bytes(whole) : format_count(whole);
}

std::string column(std::string_view text, Unit unit, size_t least = 0) {
  const size_t usual = unit == Unit::kCount || unit == Unit::kPercent ? 7 : 10;
  return fmt::format(" {:>{}}", text, std::max(usual, least));
}

std::optional<double> finite(std::optional<double> value) {
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::string row(std::string_view time, std::string_view who, const Vitals& vitals,
                const ReadingView& view) {
  std::string text(time);
  if (view.shows_processes) text += column(who, Unit::kCount);
  for (const GaugeSpelling& each : kGauges) {
    if (view.shows(each))
      text += column(cell(vitals[each.gauge], each.unit), each.unit, each.word.size());
  }
  if (view.method.empty()) return text;
  text += column(vitals.calls ? format_count(vitals.calls->size()) : "?", Unit::kCount);
  const Timings timings(vitals.calls.value_or(std::vector<Duration>()));
  for (const auto& value : {timings.mean, timings.p95, timings.longest}) {
    text += column(value ? cell(value, Unit::kMilliseconds) : "-", Unit::kMilliseconds);
  }
  return text;
}

void write_vitals(JsonWriter& json, const Vitals& vitals, const ReadingView& view) {
  json.field("pid", vitals.pid);
  for (const GaugeSpelling& each : kGauges) {
    const std::optional<double> value = finite(vitals[each.gauge]);
    if (value && is_whole(each.unit)) {
      json.field(each.key, static_cast<uint64_t>(*value));
    } else {
      json.field(each.key, value);
    }
  }
  write_limits(json, vitals.limits);
  json.key("fibers_age_ms");
  vitals.fibers_age ? json.value(in_milliseconds(*vitals.fibers_age)) : json.null();
  json.field("pause_ms", in_milliseconds(vitals.pause)).key("timings");
  if (!vitals.calls) {
    json.null();
    return;
  }
  const Timings timings(*vitals.calls);
  json.object([&] {
    json.field("method", view.method).field("calls", vitals.calls->size());
    json.field("mean_ms", timings.mean).field("p95_ms", timings.p95);
    json.field("max_ms", timings.longest);
  });
}

std::string json_line(std::string_view kind, std::chrono::system_clock::time_point time,
                      const auto& write_fields) {
  StringSink line;
  JsonWriter json(line);
  json.object([&] {
    json.field("version", kJsonVersion).field("kind", kind);
    json.field("time", std::chrono::duration<double>(time.time_since_epoch()).count());
    write_fields(json);
  });
  return line.text() + "\n";
}

// One level of a metric's name.
std::string metric_word(std::string_view text) {
  std::string word(text);
  std::ranges::replace_if(
      word, [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; }, '_');
  return word;
}

void add_gauges(std::string_view scope, const Vitals& vitals, std::vector<std::string>& metrics) {
  for (const GaugeSpelling& each : kGauges) {
    const std::optional<double> value = finite(vitals[each.gauge]);
    if (!value) continue;
    metrics.push_back(
        fmt::format("{}{}:{:.{}f}|g", scope, each.key, *value, is_whole(each.unit) ? 0 : 3));
  }
}

// Of many calls an even selection is sent, with the rate that lets StatsD make up for the rest.
void add_timers(const std::string& name, const std::vector<Duration>& calls,
                std::vector<std::string>& metrics) {
  metrics.push_back(fmt::format("calls.{}:{}|c", name, calls.size()));
  const size_t sent = std::min(calls.size(), kMostTimersSent);
  const std::string rate =
      sent == calls.size()
          ? ""
          : fmt::format("|@{:.8f}", static_cast<double>(sent) / static_cast<double>(calls.size()));
  for (size_t index = 0; index < sent; ++index) {
    const double time = in_milliseconds(calls[index * calls.size() / sent]);
    metrics.push_back(fmt::format("time.{}:{:.4f}|ms{}", name, time, rate));
  }
}

}  // namespace

std::string reading_heading(const ReadingView& view) {
  std::string text = "time    ";
  if (view.shows_processes) text += column("pid", Unit::kCount);
  for (const GaugeSpelling& each : kGauges) {
    if (view.shows(each)) text += column(each.word, each.unit);
  }
  if (!view.method.empty()) {
    text += column("calls", Unit::kCount);
    for (const char* word : {"mean", "p95", "max"}) text += column(word, Unit::kMilliseconds);
  }
  return text + "  nearest limit\n";
}

std::string reading_text(const Reading& reading, const ReadingView& view) {
  const std::string time = format_local_time(reading.time, "%H:%M:%S");
  std::string text;
  for (const Vitals& each : reading.processes) {
    if (!view.shows_processes) break;
    text += fmt::format("{}  {}{}\n", row(time, std::to_string(each.pid), each, view),
                        each.is_outlier ? "(outlier) " : "",
                        shorten(printable(each.title), kLongestTitle));
  }
  const LimitOutlook* nearest = nearest_of(reading.total.limits);
  return fmt::format("{}{}  {}\n", text, row(time, "sum", reading.total, view),
                     nearest != nullptr ? describe_briefly(*nearest) : "?");
}

std::string reading_json(const Reading& reading, const ReadingView& view) {
  return json_line("reading", reading.time, [&](JsonWriter& json) {
    write_vitals(json, reading.total, view);
    if (!view.shows_processes) return;
    json.objects("processes", reading.processes, [&](const Vitals& each) {
      write_vitals(json, each, view);
      json.field("title", each.title).field("outlier", each.is_outlier);
    });
  });
}

std::string firing_json(const Firing& firing, const Reading& cause) {
  return json_line("trigger", cause.time, [&](JsonWriter& json) {
    json.field("pid", firing.pid).field("when", firing.condition).strings("files", firing.files);
  });
}

std::string exit_json(const Exit& exit) {
  const Ending& ending = exit.ending;
  return json_line("exit", std::chrono::system_clock::now(), [&](JsonWriter& json) {
    constexpr std::string_view kAnswers[] = {"no", "probably", "yes"};
    json.field("pid", exit.pid).field("exit_code", ending.exit_code);
    json.field_or_null("signal", ending.signal ? name_of_signal(*ending.signal) : "");
    json.field("oom_killed", kAnswers[static_cast<size_t>(ending.out_of_memory)]);
    json.strings("files", exit.files);
  });
}

std::vector<std::string> reading_metrics(const Reading& reading, const ReadingView& view) {
  std::vector<std::string> metrics;
  add_gauges("", reading.total, metrics);
  if (reading.total.calls) add_timers(metric_word(view.method), *reading.total.calls, metrics);
  if (!view.shows_processes) return metrics;
  metrics.push_back(fmt::format("processes:{}|g", reading.processes.size()));
  for (const Vitals& each : reading.processes) {
    add_gauges(fmt::format("process.{}.", each.seat), each, metrics);
  }
  return metrics;
}

}  // namespace biopsy
