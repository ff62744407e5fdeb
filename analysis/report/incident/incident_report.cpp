#include "report/incident/incident_report.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <utility>

#include "base/numbers.h"
#include "base/text.h"
#include "findings/outlier.h"
#include "report/fibers/crash_text.h"
#include "report/growth/leak_suspect.h"
#include "report/growth/resident_report.h"
#include "report/memory/limits_text.h"

namespace biopsy {
namespace {

using Finding = Incident::Finding;
using Figure = std::optional<double>;

constexpr double kMebibyte = 1 << 20;
constexpr double kLongRequestMs = 5000;

std::optional<uint64_t> resident_of(const Incident& incident) {
  if (incident.trend.empty()) return std::nullopt;
  return incident.trend.back().bytes;
}

// A way to stand out, and by how much at least.
struct Yardstick {
  const char* reason;
  double margin;
  Figure (*of)(const Incident&);
};

// The gravest first.
constexpr Yardstick kYardsticks[] = {
    {"it has the most stuck fibers", 1, [](const Incident& it) { return Figure(it.stuck_fibers); }},
    {"its workers or a pool are used up", 0.5,
     [](const Incident& it) { return Figure(it.is_saturated); }},
    {"it is near a limit", 0.5,
     [](const Incident& it) {
       return Figure(std::ranges::any_of(it.limits, &LimitOutlook::is_near));
     }},
    {"its heap grew the most", kMebibyte,
     [](const Incident& it) { return Figure(it.growth_bytes); }},
    {"its resident size grew the most", 4 * kMebibyte,
     [](const Incident& it) {
       return it.suspects.empty() ? Figure(0) : Figure(it.resident_growth_bytes);
     }},
    {"it has the oldest request", kLongRequestMs,
     [](const Incident& it) { return Figure(in_milliseconds(it.oldest_request)); }},
    {"it takes the most memory", 16 * kMebibyte,
     [](const Incident& it) { return Figure(resident_of(it)); }},
    {"it takes the most CPU", 30, [](const Incident& it) { return it.cpu_percent; }},
};

struct NamedPart {
  const char* key;
  const char* words;
  const Incident::Part& part;
};

std::array<NamedPart, 4> parts_of(const Incident& incident) {
  return {{{"fibers", "The fibers are", incident.fibers},
           {"heap", "The heap is", incident.heap},
           {"growth", "The heap's growth is", incident.growth},
           {"profile", "The CPU profile is", incident.profile}}};
}

// Of a whole cluster, with a line for each process whose requests are slow.
std::optional<Finding> saturation_of(const std::vector<Incident>& incidents) {
  Finding whole{"saturation"};
  uint64_t busy = 0;
  uint64_t size = 0;
  for (const Incident& each : incidents) {
    busy += each.workers ? each.workers->busy.size() : 0;
    size += each.workers ? each.workers->size : 0;
    whole.is_alarming = whole.is_alarming || each.is_saturated;
    const auto own = std::ranges::find(each.findings, whole.kind, &Finding::kind);
    if (own != each.findings.end() && !own->details.empty() &&
        each.oldest_request > std::chrono::seconds(1)) {
      whole.details.push_back(fmt::format("The oldest in {}: {}", each.pid, own->details[0]));
    }
  }
  if (size == 0 && whole.details.empty()) return std::nullopt;
  whole.summary = size == 0
                      ? "Some requests are slow."
                      : fmt::format("In all processes, {} of {} workers are busy.", busy, size);
  return whole;
}

std::vector<Cell> row_of(const Incident& incident) {
  const std::string unknown = "unknown";
  const std::optional<uint64_t> resident = resident_of(incident);
  const std::optional<int64_t>& growth = incident.growth_bytes;
  return {std::to_string(incident.pid),
          resident ? format_bytes(*resident) : unknown,
          incident.live ? format_bytes(incident.live->bytes) : unknown,
          growth ? (*growth < 0 ? "-" : "+") + format_bytes(std::abs(*growth)) : unknown,
          incident.cpu_percent ? fmt::format("{:.0f}%", *incident.cpu_percent) : unknown,
          incident.stuck_fibers ? format_count(*incident.stuck_fibers) : unknown,
          incident.title};
}

}  // namespace

IncidentReport::IncidentReport(std::vector<Incident> incidents, Context context)
    : incidents_(std::move(incidents)), context_(std::move(context)) {
  choose_outlier();
}

// The parent counts among the others, or a lone worker could never stand out.
void IncidentReport::choose_outlier() {
  for (const Yardstick& yardstick : kYardsticks) {
    const auto highest = std::ranges::max_element(incidents_, std::less(), yardstick.of);
    std::vector<double> others;
    for (const Incident& each : incidents_) {
      const Figure figure = yardstick.of(each);
      if (figure && &each != &*highest) others.push_back(*figure);
    }
    if (!is_far_above(yardstick.of(*highest).value_or(0), others, yardstick.margin)) continue;
    shown_ = highest - incidents_.begin();
    outlier_reason_ = yardstick.reason;
    return;
  }
  shown_ = std::ranges::max_element(incidents_, std::less(), resident_of) - incidents_.begin();
}

std::string IncidentReport::headline() const {
  return fmt::format("Process {}: {}", shown().pid, shown().title);
}

std::vector<Finding> IncidentReport::findings() const {
  std::vector<Finding> all = shown().findings;
  if (auto finding = incidents_.size() > 1 ? saturation_of(incidents_) : std::nullopt)
    all.insert(all.begin(), *std::move(finding));
  std::ranges::stable_sort(all, std::less(), [](const Finding& each) {
    constexpr std::string_view kOrder[] = {"crash",     "stuck",  "saturation",    "memory",
                                           "resident",  "growth", "fragmentation", "limits",
                                           "collector", "cpu"};
    return std::pair(!each.is_alarming, std::ranges::find(kOrder, each.kind) - kOrder);
  });
  for (const NamedPart& each : parts_of(shown())) {
    if (each.part.left_out.empty()) continue;
    all.push_back(
        {"left-out", false, std::string(each.words) + " left out.", {each.part.left_out}});
  }
  return all;
}

Document IncidentReport::describe_processes() const {
  Document document;
  if (incidents_.size() > 1) {
    Table table;
    for (const char* title : {"PID", "Resident", "Live heap", "Heap growth", "CPU", "Stuck"}) {
      table.columns.push_back({title, Column::Align::kRight});
    }
    table.columns.insert(table.columns.end(), {{"Process"}, {""}});
    for (const Incident& each : incidents_) {
      const bool is_outlier = &each == &shown() && !outlier_reason_.empty();
      std::vector<std::string> marks;
      if (is_outlier) marks.emplace_back("outlier");
      if (std::ranges::count(each.findings, "fragmentation", &Finding::kind) > 0)
        marks.emplace_back("fragmented");
      table.rows.emplace_back(row_of(each))
          .emplace_back(join(marks, ", "), marks.empty() ? Style::kPlain : Style::kAlarm);
    }
    const std::string choice =
        outlier_reason_.empty()
            ? fmt::format("No process stands out. The largest, {}, is shown.", shown().pid)
            : fmt::format("Process {} is shown, since {}.", shown().pid, outlier_reason_);
    document.emplace_back(std::move(table));
    document.emplace_back(Paragraph{{Line(choice)}});
  }
  for (const std::string& note : context_.notes) document.emplace_back(Paragraph{{Line(note)}});
  return document;
}

Document IncidentReport::document() const {
  Document document = describe_processes();
  document.emplace_back(Heading{headline()});
  for (const Finding& finding : findings()) {
    Paragraph text{{Line(finding.summary, finding.is_alarming ? Style::kAlarm : Style::kStrong)}};
    for (const std::string& detail : finding.details) text.lines.emplace_back("  " + detail);
    document.emplace_back(std::move(text));
  }
  return document;
}

void IncidentReport::write_json(JsonWriter& json) const {
  json.field("pid", shown().pid).field("taken_at", context_.taken_at);
  write_crash(json, shown().crash);
  json.objects("findings", findings(), [&](const Finding& finding) {
    json.field("kind", finding.kind).field("alarming", finding.is_alarming);
    json.field("summary", finding.summary).strings("details", finding.details);
  });
  json.objects("processes", incidents_, [&](const Incident& each) {
    json.field("pid", each.pid).field("title", each.title).field("runtime", each.runtime);
    json.field("resident_bytes", resident_of(each));
    json.field("live_bytes", each.live ? std::optional(each.live->bytes) : std::nullopt);
    json.field("growth_bytes", each.growth_bytes).field("cpu_percent", each.cpu_percent);
    json.field("stuck_fibers", each.stuck_fibers);
    json.field_or_null("outlier", &each == &shown() ? outlier_reason_ : std::string());
    json.key("left_out").object([&] {
      for (const NamedPart& named : parts_of(each)) {
        json.field_or_null(named.key, named.part.left_out);
      }
    });
  });
  json.objects("trend", shown().trend, [&](const Incident::Resident& sample) {
    json.field("at_ms", in_milliseconds(sample.at)).field("resident_bytes", sample.bytes);
  });
  for (const NamedPart& named : parts_of(shown())) {
    if (&named.part == &shown().heap) continue;
    const Report* report = named.part.report.get();
    json.key(named.key);
    report != nullptr ? json.object([&] { report->write_json(json); }) : json.null();
  }
  write_limits(json, shown().limits);
  json.key("resident");
  biopsy::write_json(json, shown().resident, shown().resident_growth_bytes);
  json.objects("suspects", shown().suspects,
               [&](const LeakSuspect& each) { write_fields(json, each); });
  json.strings("notes", context_.notes);
}

}  // namespace biopsy
