#include "report/heap_leaks_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

#include "report/growth_parts.h"
#include "report/heap_objects.h"
#include "report/resident_report.h"

namespace biopsy {
namespace {

constexpr size_t kDefaultSuspects = 10;
constexpr size_t kSitesShown = 3;

bool is_named_class(const Holding& step) {
  return step.kind == ObjectKind::kClass && !step.label.empty();
}

std::string title_of(const Holding& step) {
  if (step.is_root()) return "root " + step.label;
  return is_named_class(step) ? "class " + step.label : step.type;
}

// Without a name: the holder, the nearest object of the program's above it, and its class or root.
std::string holder_of(const LeakSuspect& suspect) {
  if (!suspect.name.empty()) return suspect.name;
  std::string words;
  bool has_owner = false;
  for (const Holding& step : suspect.path) {
    const bool is_top = step.is_root() || is_named_class(step);
    const bool is_owner = step.kind == ObjectKind::kPlain && !has_owner;
    if (!words.empty() && !is_top && !is_owner) continue;
    has_owner = has_owner || (is_owner && !words.empty());
    words += (words.empty() ? "" : " in ") + title_of(step);
    if (is_top) break;
  }
  return words;
}

std::string describe_step(const Holding& step) {
  std::string words = title_of(step);
  if (!step.is_root()) words += " " + to_string(step.address);
  if (step.is_collection() && !step.label.empty()) words += ", " + step.label;
  const std::string via = describe_reference(step.via, step.conservative);
  return via.empty() ? words : words + (step.via.empty() ? " " : ", as ") + via;
}

void write_step(JsonWriter& json, const Holding& step) {
  json.field_or_null("address", step.address).field("type", step.type);
  json.field_or_null("label", step.label).field_or_null("via", step.via);
  json.field("conservative", step.conservative);
}

}  // namespace

std::optional<double> HeapLeaksReport::per_second(uint64_t growth) const {
  if (!hunt_.elapsed || *hunt_.elapsed <= Duration()) return std::nullopt;
  return static_cast<double>(growth) * 1000 / in_milliseconds(*hunt_.elapsed);
}

Paragraph HeapLeaksReport::verdict() const {
  const std::string looks =
      hunt_.elapsed ? fmt::format("{} over {}", format_count(hunt_.reachable.size(), "snapshot"),
                                  format_duration(*hunt_.elapsed))
                    : format_count(hunt_.reachable.size(), "dump");
  Paragraph text;
  if (hunt_.suspects.empty()) {
    text.lines.emplace_back("No leak found: nothing grew steadily in " + looks + ".",
                            Style::kStrong);
  } else {
    text.lines.emplace_back(format_count(hunt_.suspects.size(), "suspect") + " in " + looks + ".",
                            Style::kAlarm);
  }
  text.lines.emplace_back(fmt::format("Live objects went from {} to {}.",
                                      format_bytes(hunt_.reachable.front().bytes),
                                      format_bytes(hunt_.reachable.back().bytes)));
  const uint64_t first = hunt_.reachable.front().bytes;
  if (hunt_.suspects.empty() && hunt_.reachable.back().bytes > first + first / 5) {
    text.lines.emplace_back(
        hunt_.elapsed ? "That is much, though in no one place at a steady pace. Try a longer -d."
                      : "That is much. Are the dumps evenly spaced, and of one process? "
                        "`heap diff` shows what is new.",
        Style::kAlarm);
  }
  const auto does_not_fall = [](const Tally& a, const Tally& b) { return a.bytes <= b.bytes; };
  if (!hunt_.elapsed &&
      std::ranges::adjacent_find(hunt_.reachable, does_not_fall) == hunt_.reachable.end()) {
    text.lines.emplace_back("Each dump is smaller than the last. Is the oldest named first?");
  }
  if (hunt_.skipped_lines > 0) text.lines.push_back(growth::skipped(hunt_.skipped_lines));
  return text;
}

Paragraph HeapLeaksReport::details(const LeakSuspect& suspect) const {
  Paragraph text;
  const auto add = [&](const char* title, const std::string& words) {
    text.lines.emplace_back(fmt::format("  {:<11}{}", title, words));
  };
  const std::optional<double> rate = per_second(suspect.growth.bytes);
  add("grew by", fmt::format("{}: {} a {}", growth::describe(suspect.growth),
                             format_bytes(rate ? static_cast<uint64_t>(*rate * 60)
                                               : suspect.growth.bytes / (suspect.sizes.size() - 1)),
                             rate ? "minute" : "dump"));
  std::string sizes;
  for (const uint64_t bytes : suspect.sizes) {
    sizes += (sizes.empty() ? "" : ", ") + format_bytes(bytes);
  }
  add("held", sizes);
  add("mostly", suspect.path.front().content);
  const char* title = "path";
  for (const Holding& step : suspect.path) {
    add(title, describe_step(step));
    title = "";
  }
  title = "allocated";
  for (const LeakSuspect::Site& site : growth::first(suspect.sites, kSitesShown)) {
    add(title, growth::describe(site.line) + ", " + growth::describe(site.tally));
    title = "";
  }
  return text;
}

Document HeapLeaksReport::document() const {
  Document document{verdict()};
  const auto shown = growth::first(hunt_.suspects, rows_.value_or(kDefaultSuspects));
  for (const LeakSuspect& suspect : shown) {
    document.emplace_back(Heading{holder_of(suspect)});
    document.emplace_back(details(suspect));
  }
  Paragraph notes;
  if (shown.size() < hunt_.suspects.size()) {
    notes.lines.emplace_back("… " + format_count(hunt_.suspects.size() - shown.size()) + " more",
                             Style::kFaint);
  }
  if (!shown.empty() && shown.front().sites.empty()) {
    notes.lines.emplace_back("Allocation sites are unknown.");
    notes.lines.emplace_back(hunt_.records_sites ? growth::kHowToTrace
                                                 : "`biopsy heap track -p PID` records them.");
  }
  if (!notes.lines.empty()) document.emplace_back(std::move(notes));
  if (hunt_.resident) {
    document.emplace_back(Heading{"What the resident size is made of"});
    document.emplace_back(describe(*hunt_.resident));
  }
  return document;
}

void HeapLeaksReport::write_json(JsonWriter& json) const {
  const auto shown = growth::first(hunt_.suspects, rows_.value_or(SIZE_MAX));
  json.objects("suspects", shown, [&](const LeakSuspect& suspect) {
    json.field("holder", holder_of(suspect)).field("named", !suspect.name.empty());
    json.field("type", suspect.path.front().content);
    json.field("growth_objects", suspect.growth.objects);
    json.field("growth_bytes", suspect.growth.bytes);
    json.field("growth_entries", suspect.growth_entries);
    json.field("objects_per_second", per_second(suspect.growth.objects));
    json.field("bytes_per_second", per_second(suspect.growth.bytes));
    json.key("sizes").array([&] {
      for (const uint64_t bytes : suspect.sizes) json.value(bytes);
    });
    json.objects("path", suspect.path, [&](const Holding& step) { write_step(json, step); });
    json.objects("sites", suspect.sites, [&](const LeakSuspect::Site& site) {
      growth::write(json, site.line);
      growth::write(json, site.tally);
    });
  });
  json.objects("snapshots", hunt_.reachable, [&](const Tally& live) { growth::write(json, live); });
  json.field("elapsed_ms",
             hunt_.elapsed ? std::optional(in_milliseconds(*hunt_.elapsed)) : std::nullopt);
  json.field("skipped_lines", hunt_.skipped_lines).key("resident");
  if (hunt_.resident) {
    biopsy::write_json(json, *hunt_.resident);
  } else {
    json.null();
  }
}

}  // namespace biopsy
