#include "report/growth/diff_report.h"

#include <algorithm>

#include "report/growth/growth_parts.h"

namespace biopsy {
namespace {

using growth::describe;

struct Wording {
  const char* kind;
  const char* message;
};

Wording wording(DiffCaveat caveat) {
  switch (caveat) {
    case DiffCaveat::kDifferentProcesses:
      return {"different-processes",
              "The dumps are of different processes, so these are net counts."};
    case DiffCaveat::kWrongOrder:
      return {"wrong-order",
              "The dumps seem to be in the wrong order, so these are net counts. Name the oldest "
              "first."};
    case DiffCaveat::kContradictoryTraces:
      return {"contradictory-traces",
              "The dumps disagree about old objects (two forks, or tracing was stopped), so these "
              "are net counts and sites may be stale."};
    case DiffCaveat::kShrank:
      return {"shrank",
              "A later dump has fewer live objects. Check that the oldest is named first."};
    case DiffCaveat::kUntraced:
      return {"untraced",
              "Without tracing, objects have no identity: these are net counts, by which each type "
              "grew."};
    case DiffCaveat::kPartlyTraced:
      return {"partly-traced",
              "Some objects have no trace, and so no identity: theirs are net counts."};
    case DiffCaveat::kMovedOrReplaced:
      return {"moved-or-replaced",
              "Some objects either moved or were replaced by their like: theirs are net counts. A "
              "collection just before each dump avoids this."};
    case DiffCaveat::kPartialDump:
      return {"partial-dump",
              "A dump holds only recent generations: older objects are left out, and classes may "
              "lack their names."};
    case DiffCaveat::kReusedSlots:
      return {"reused-slots",
              "An object that took the slot of its like counts as that one. For sites, use `heap "
              "track`."};
    case DiffCaveat::kNoRoots:
      break;
  }
  return {"no-roots", "The last dump has no roots, so some of these objects may be garbage."};
}

const char* name_of(DiffMethod method) {
  if (method == DiffMethod::kIdentity) return "identity";
  if (method == DiffMethod::kSlots) return "slots";
  return method == DiffMethod::kMixed ? "mixed" : "net";
}

std::string place_of(const DiffGroup& group) {
  if (!group.site.file.empty()) return describe(group.site);
  return group.holder.empty() ? "(no holder)" : "held by " + group.holder;
}

}  // namespace

Paragraph HeapDiffReport::totals() const {
  std::string title = diff_.method == DiffMethod::kNet ? "Net growth" : "Allocated";
  title += context_.has_third_dump ? " between the first two dumps, and still in the third: "
                                   : " between the dumps: ";
  Paragraph paragraph{{title + describe(diff_.total)}};
  if (diff_.unreachable.objects > 0) {
    paragraph.lines.emplace_back(
        "Of that, garbage that awaits collection: " + describe(diff_.unreachable), Style::kStrong);
  }
  for (const DiffCaveat caveat : diff_.caveats) {
    paragraph.lines.emplace_back(wording(caveat).message,
                                 caveat < DiffCaveat::kUntraced ? Style::kAlarm : Style::kPlain);
    if (caveat == DiffCaveat::kUntraced) paragraph.lines.emplace_back(growth::kHowToTrace);
  }
  if (context_.skipped_lines > 0)
    paragraph.lines.push_back(growth::skipped(context_.skipped_lines));
  if (context_.records_file) {
    paragraph.lines.emplace_back("Wrote " + format_count(diff_.total.objects, "record") + " to " +
                                 *context_.records_file);
  }
  return paragraph;
}

Table HeapDiffReport::table() const {
  const bool shows_garbage = diff_.unreachable.objects > 0;
  const bool shows_net = diff_.method == DiffMethod::kMixed;
  std::vector<Column> columns;
  if (shows_garbage) columns.push_back({"Garbage", Column::Align::kRight});
  if (shows_net) columns.push_back({"Count"});
  columns.insert(columns.end(), {{"Type"}, {"Site or holder"}});
  const auto cells_of = [&](const DiffGroup& group) {
    std::vector<Cell> cells;
    if (shows_garbage) cells.emplace_back(format_count(group.unreachable.objects));
    if (shows_net) cells.emplace_back(group.is_net ? "net" : "");
    cells.insert(cells.end(), {group.type, place_of(group)});
    return cells;
  };
  // Garbage is no leak, however much of it there is.
  std::vector<DiffGroup> ranked = diff_.groups;
  std::stable_sort(ranked.begin(), ranked.end(), [](const DiffGroup& a, const DiffGroup& b) {
    return a.tally.bytes - a.unreachable.bytes > b.tally.bytes - b.unreachable.bytes;
  });
  return growth::tally_table(ranked, context_.rows.value_or(growth::kDefaultRows), columns,
                             cells_of);
}

Document HeapDiffReport::document() const {
  if (diff_.groups.empty()) return {totals()};
  return {totals(), table()};
}

void HeapDiffReport::write_json(JsonWriter& json) const {
  const auto write_tallies = [&](const Tally& all, const Tally& unreachable) {
    growth::write(json, all);
    json.key("unreachable");
    diff_.knows_garbage ? json.object([&] { growth::write(json, unreachable); }) : json.null();
  };
  json.field("method", name_of(diff_.method));
  json.objects("caveats", diff_.caveats, [&](DiffCaveat caveat) {
    json.field("kind", wording(caveat).kind).field("message", wording(caveat).message);
  });
  write_tallies(diff_.total, diff_.unreachable);
  json.field("skipped_lines", context_.skipped_lines);
  const auto groups = first(diff_.groups, context_.rows.value_or(SIZE_MAX));
  json.objects("groups", groups, [&](const DiffGroup& group) {
    growth::write(json.field("type", group.type), group.site);
    json.field_or_null("holder", group.holder).field("net", group.is_net);
    write_tallies(group.tally, group.unreachable);
  });
}

}  // namespace biopsy
