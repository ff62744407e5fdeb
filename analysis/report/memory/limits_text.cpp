#include "report/memory/limits_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/numbers.h"

namespace biopsy {
namespace {

using Kind = Limit::Kind;

std::string_view name_of(Kind kind) {
  constexpr std::string_view kNames[] = {"memory", "mappings", "descriptors", "tasks", "cpu"};
  return kNames[static_cast<size_t>(kind)];
}

// A trend of seconds says nothing of next week.
std::optional<Duration> foreseeable_time(const LimitOutlook& limit) {
  const std::optional<Duration> left = limit.time_left();
  return left && *left < std::chrono::hours(24) ? left : std::nullopt;
}

}  // namespace

std::string describe(const LimitOutlook& limit) {
  if (limit.kind == Kind::kThrottling) {
    return fmt::format("cpu: throttled in {} of {} ({:.0f}%), by {}", format_count(limit.used),
                       format_count(limit.limit, "period"), limit.percent(), limit.source);
  }
  const auto amount = [&](uint64_t number) {
    return limit.kind == Kind::kMemory ? format_bytes(number) : format_count(number);
  };
  const auto left = foreseeable_time(limit);
  return fmt::format("{}: {} of {} ({:.0f}%), by {}{}", name_of(limit.kind), amount(limit.used),
                     amount(limit.limit), limit.percent(), limit.source,
                     left ? "; " + format_duration(*left) + " left at the present rate" : "");
}

std::string describe_briefly(const LimitOutlook& limit) {
  const auto left = foreseeable_time(limit);
  return fmt::format("{} {:.0f}%{}",
                     limit.kind == Kind::kThrottling ? "throttled" : name_of(limit.kind),
                     limit.percent(), left ? ", " + format_duration(*left) + " left" : "");
}

const LimitOutlook* nearest_of(std::span<const LimitOutlook> limits) {
  const auto found = std::ranges::min_element(limits, {}, [](const LimitOutlook& each) {
    const Duration left = each.is_near() ? each.time_left().value_or(Duration::max()) : Duration();
    return std::tuple(!each.is_near(), left, -each.percent());
  });
  return found != limits.end() ? &*found : nullptr;
}

void write_limits(JsonWriter& json, std::span<const LimitOutlook> limits) {
  json.objects("limits", limits, [&](const LimitOutlook& each) {
    json.field("name", name_of(each.kind)).field("used", each.used).field("limit", each.limit);
    const auto left = each.time_left();
    json.field("source", each.source).field("per_second", each.per_second);
    json.field("left_ms", left ? std::optional(in_milliseconds(*left)) : std::nullopt);
  });
}

std::string name_of_signal(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? std::string("SIG") + name : fmt::format("signal {}", signal);
}

std::string describe(const Ending& ending) {
  using enum Ending::OutOfMemory;
  if (ending.out_of_memory == kYes) return "it was OOM-killed";
  if (ending.out_of_memory == kProbably) {
    return "it was probably OOM-killed, as the kernel killed a process for memory just then";
  }
  if (ending.signal) return "it was killed by " + name_of_signal(*ending.signal);
  return ending.exit_code ? fmt::format("its exit code was {}", *ending.exit_code) : "";
}

}  // namespace biopsy
