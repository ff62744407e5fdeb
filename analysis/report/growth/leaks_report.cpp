#include "report/growth/leaks_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <utility>

#include "base/text.h"
#include "heap/leaks/fibers.h"
#include "report/growth/growth_parts.h"
#include "report/growth/leak_suspect.h"
#include "report/growth/resident_report.h"
#include "report/memory/malloc_report.h"

namespace biopsy {
namespace {

constexpr size_t kSitesShown = 3;

std::string describe_sizes(const LeakSuspect& suspect) {
  std::vector<std::string> sizes;
  for (const uint64_t bytes : suspect.sizes) sizes.push_back(format_bytes(bytes));
  return join(sizes, ", ");
}

std::string describe_kind(const FiberKind& kind) {
  const SeenFiber& example = kind.example;
  std::string words = format_count(kind.count, "fiber");
  if (!example.spawned_at.file.empty())
    words += " spawned at " + growth::describe(example.spawned_at);
  if (!example.name.empty()) return fmt::format("{}, such as \"{}\"", words, example.name);
  return example.spawned_at.file.empty() ? words + " without a name" : words;
}

std::string advice_on(const LeakSuspect& suspect) {
  if (suspect.cause == LeakSuspect::Cause::kFragmentation)
    return "malloc's free space, and no leak";
  if (suspect.cause == LeakSuspect::Cause::kNeverFreed) return "a C extension or library";
  const std::string& part = suspect.type;
  if (part == "stacks")
    return "threads or fibers that do not end; `biopsy fibers` lists the program's own";
  if (part == "mapped_files") return "shared memory, or files in a tmpfs, that stay mapped";
  if (part == "garbage_and_free")
    return "a heap that is still warming up, or whose pages stay half empty";
  if (part == "anonymous") return "a library that maps memory itself, or Ruby's buffers warming up";
  if (part == "other") return "code that a JIT or a library keeps making";
  return "a C extension or library that does not free, or malloc's free space";
}

Paragraph describe_slowing(std::span<const LeakSuspect> holders) {
  Paragraph text{
      {Line("These gained entries between every two dumps, but slowed down:", Style::kAlarm)}};
  for (const LeakSuspect& each : holders) {
    text.lines.emplace_back(fmt::format("  {}: {}", headline_of(each), describe_sizes(each)));
  }
  text.lines.emplace_back(
      "So does a cache that warms up, and a leak if less work was done between the last dumps.");
  text.lines.emplace_back("One more dump, after as much work as before, will tell.");
  return text;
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
    text.lines.emplace_back(fmt::format("No leak found: {} grew steadily in {}.",
                                        hunt_.is_garbage_piling_up ? "only garbage"
                                        : hunt_.resident           ? "nothing"
                                                                   : "no holder",
                                        looks),
                            Style::kStrong);
  } else {
    text.lines.emplace_back(format_count(hunt_.suspects.size(), "suspect") + " in " + looks + ".",
                            Style::kAlarm);
  }
  text.lines.emplace_back(fmt::format("Live objects went from {} to {}.",
                                      format_bytes(hunt_.reachable.front().bytes),
                                      format_bytes(hunt_.reachable.back().bytes)));
  const auto is_much = [](uint64_t from, uint64_t to) { return to > from + from / 5; };
  bool grew_much = is_much(hunt_.reachable.front().bytes, hunt_.reachable.back().bytes);
  if (hunt_.resident && hunt_.resident_growth) {
    const uint64_t last = hunt_.resident->total();
    const uint64_t first = last - *hunt_.resident_growth;
    text.lines.emplace_back(fmt::format("The resident size went from {} to {}.",
                                        format_bytes(first), format_bytes(last)));
    grew_much = grew_much || is_much(first, last);
  } else if (hunt_.suspects.empty()) {
    text.lines.emplace_back(
        hunt_.elapsed
            ? "The resident size could not be followed, so native leaks are not ruled out."
            : "Dumps do not record the resident size, so native leaks are not ruled out.");
  }
  if (hunt_.suspects.empty() && hunt_.is_garbage_piling_up) {
    text.lines.emplace_back("Too few collections ran to prove that they free it. Try a longer -d.",
                            Style::kAlarm);
  } else if (hunt_.suspects.empty() && hunt_.slowing.empty() && grew_much) {
    text.lines.emplace_back(
        hunt_.elapsed ? "That is much, though in no one place at a steady pace. Try a longer -d."
                      : "That is much. Are the dumps of one worker? `heap diff` shows what is new.",
        Style::kAlarm);
  }
  const auto does_not_fall = [](const Tally& a, const Tally& b) { return a.bytes <= b.bytes; };
  if (!hunt_.elapsed &&
      std::ranges::adjacent_find(hunt_.reachable, does_not_fall) == hunt_.reachable.end()) {
    text.lines.emplace_back("Each dump is smaller than the one before. Is the oldest named first?");
  }
  if (hunt_.has_unseen_workers) {
    text.lines.emplace_back("It has workers, which were not looked at. Add --children for them.",
                            Style::kAlarm);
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
  const uint64_t pace =
      rate ? static_cast<uint64_t>(*rate * 60) : suspect.growth.bytes / (suspect.sizes.size() - 1);
  add("grew by", suspect.growth.bytes == 0
                     ? "length alone, so far within the room that it had"
                     : fmt::format("{}: {} a {}", describe_growth(suspect), format_bytes(pace),
                                   rate ? "minute" : "dump"));
  if (suspect.kind == LeakSuspect::Kind::kNative) {
    add("process", describe_sizes(suspect));
    add("suspect", advice_on(suspect));
    if (const std::string step = next_step_for(suspect); !step.empty()) add("next", step);
    return text;
  }
  add("held", describe_sizes(suspect));
  add("mostly",
      suspect.type + (suspect.captured_type.empty() ? "" : ", with " + suspect.captured_type));
  if (!suspect.block.empty()) add("block at", suspect.block);
  const char* title = "new";
  const std::vector<FiberKind> kinds = count_kinds(suspect.new_fibers);
  for (const FiberKind& kind : first(kinds, kSitesShown)) {
    add(title, describe_kind(kind));
    title = "";
  }
  title = "path";
  for (const Holding& step : suspect.path) {
    add(title, describe_step(step));
    title = "";
  }
  title = "ends with";
  for (const std::string& entry : suspect.newest) add(std::exchange(title, ""), entry);
  title = "allocated";
  const std::vector<LeakSuspect::Site> sites = sites_of(suspect);
  for (const LeakSuspect::Site& site : first(sites, kSitesShown)) {
    add(title, growth::describe(site.line) + ", " + growth::describe(site.tally));
    title = "";
  }
  return text;
}

// It leads where nothing grows, since it is then the answer.
Document HeapLeaksReport::opening() const {
  std::vector<std::string> lines;
  if (hunt_.malloc && is_fragmented(*hunt_.malloc)) {
    lines = remedies_for(*hunt_.malloc);
    lines.insert(lines.begin(), describe_fragmentation(*hunt_.malloc));
  } else if (hunt_.resident) {
    lines = describe_half_empty_pages(*hunt_.resident);
  }
  if (lines.empty()) return {verdict()};
  Paragraph fragmentation{{lines.begin(), lines.end()}};
  fragmentation.lines[0].style = Style::kAlarm;
  if (hunt_.suspects.empty()) return {fragmentation, verdict()};
  return {verdict(), fragmentation};
}

Document HeapLeaksReport::document() const {
  Document document = opening();
  const size_t most = rows_.value_or(kSuspectsShown);
  if (!hunt_.slowing.empty()) document.emplace_back(describe_slowing(first(hunt_.slowing, most)));
  const auto shown = first(hunt_.suspects, most);
  for (const LeakSuspect& suspect : shown) {
    document.emplace_back(Heading{headline_of(suspect)});
    document.emplace_back(details(suspect));
  }
  Paragraph notes;
  if (shown.size() < hunt_.suspects.size()) {
    notes.lines.emplace_back("… " + format_count(hunt_.suspects.size() - shown.size()) + " more",
                             Style::kFaint);
  }
  if (!shown.empty() && !shown.front().new_fibers.empty()) {
    notes.lines.emplace_back("`biopsy fibers -p PID` shows what they wait for.");
  } else if (!shown.empty() && shown.front().sites.empty() && !shown.front().path.empty()) {
    notes.lines.emplace_back("Allocation sites are unknown.");
    notes.lines.emplace_back(hunt_.records_sites ? growth::kHowToTrace
                                                 : "`biopsy heap track -p PID` records them.");
  }
  if (!notes.lines.empty()) document.emplace_back(std::move(notes));
  if (hunt_.resident && (shown.empty() || shown.front().native_bytes > 0)) {
    document.emplace_back(Heading{"What the resident size is made of"});
    document.emplace_back(describe(*hunt_.resident));
  }
  return document;
}

void HeapLeaksReport::write_json(JsonWriter& json) const {
  const size_t most = rows_.value_or(SIZE_MAX);
  const auto write_suspect = [&](const LeakSuspect& suspect) {
    write_fields(json, suspect);
    json.field("objects_per_second", per_second(suspect.growth.objects));
    json.field("bytes_per_second", per_second(suspect.growth.bytes));
    json.key("sizes").array([&] {
      for (const uint64_t bytes : suspect.sizes) json.value(bytes);
    });
  };
  json.objects("suspects", first(hunt_.suspects, most), write_suspect);
  json.objects("slowing", first(hunt_.slowing, most), write_suspect);
  json.field("unseen_workers", hunt_.has_unseen_workers);
  json.objects("snapshots", hunt_.reachable, [&](const Tally& live) { growth::write(json, live); });
  json.field("elapsed_ms",
             hunt_.elapsed ? std::optional(in_milliseconds(*hunt_.elapsed)) : std::nullopt);
  json.field("skipped_lines", hunt_.skipped_lines).key("resident");
  biopsy::write_json(json, hunt_.resident, hunt_.resident_growth);
}

}  // namespace biopsy
