#include "report/growth/leak_suspect.h"

#include <algorithm>

#include <fmt/core.h>

#include "heap/graph/vocabulary.h"
#include "heap/leaks/fibers.h"
#include "profile/queries/packages.h"
#include "report/growth/growth_parts.h"
#include "report/growth/resident_report.h"
#include "report/heap/objects.h"

namespace biopsy {
namespace {

bool is_named_class(const Holding& step) {
  return step.kind == ObjectKind::kClass && !step.label.empty();
}

std::string title_of(const Holding& step) {
  if (step.type == kNamespaceType) return "classes defined in " + step.label;
  if (step.is_root()) return "root " + step.label;
  return is_named_class(step) ? "class " + step.label : step.type;
}

void write_step(JsonWriter& json, const Holding& step) {
  json.field_or_null("address", step.address).field("type", step.type);
  json.field_or_null("label", step.label).field_or_null("via", step.via);
  json.field("conservative", step.conservative);
}

}  // namespace

std::string holder_of(const LeakSuspect& suspect) {
  if (!suspect.name.empty()) return suspect.name;
  if (suspect.kind == LeakSuspect::Kind::kNative) {
    return fmt::format("Native memory: {}", title_of_part(suspect.type));
  }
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

std::string headline_of(const LeakSuspect& suspect) {
  if (suspect.cause == LeakSuspect::Cause::kFragmentation) {
    return "Fragmentation: malloc keeps more and more of what was freed";
  }
  if (suspect.cause == LeakSuspect::Cause::kNeverFreed) {
    return "Native leak: memory from malloc that is not freed";
  }
  if (suspect.path.empty()) return holder_of(suspect);
  if (suspect.is_of_finalizers()) return suspect.type + " objects that finalizers hold";
  const Holding& holder = suspect.path.front();
  if (holder.type == kThreadOwnerType && holder.content == kThreadType)
    return "Threads that do not end";
  return suspect.new_fibers.empty() ? holder_of(suspect) : "Fibers that do not end";
}

std::string describe_growth(const LeakSuspect& suspect) {
  if (suspect.kind == LeakSuspect::Kind::kNative) {
    return format_bytes(suspect.growth.bytes) + " that no object accounts for";
  }
  if (suspect.growth.bytes == 0) {
    return fmt::format("{} in length, within room that it had", suspect.growth_entries);
  }
  if (suspect.native_bytes == 0) return growth::describe(suspect.growth);
  return fmt::format(
      "{} ({} of it {} that grew with them)", growth::describe(suspect.growth),
      format_bytes(suspect.native_bytes),
      suspect.kind == LeakSuspect::Kind::kFibers ? "stacks and native memory" : "native memory");
}

std::string next_step_for(const LeakSuspect& suspect) {
  if (suspect.cause == LeakSuspect::Cause::kFragmentation) {
    return "`biopsy heap malloc -p PID` names the remedy, and `heap trim` gives it back.";
  }
  const bool can_be_tracked = suspect.type == "malloc" || suspect.type == "anonymous";
  return suspect.kind == LeakSuspect::Kind::kNative && can_be_tracked
             ? "`biopsy heap track --native -p PID -d 30s` finds the code that allocates it."
             : "";
}

std::string describe_step(const Holding& step) {
  std::string words = title_of(step);
  if (!step.is_root()) words += " " + to_string(step.address);
  if (step.is_collection() && !step.label.empty()) words += ", " + step.label;
  const std::string via = describe_reference(step.via, step.conservative);
  return via.empty() ? words : words + (step.via.empty() ? " " : ", as ") + via;
}

std::vector<LeakSuspect::Site> sites_of(const LeakSuspect& suspect) {
  std::vector<LeakSuspect::Site> sites = suspect.sites;
  std::ranges::stable_partition(sites, [](const LeakSuspect::Site& site) {
    return !site.line.file.empty() &&
           package_of({.file = site.line.file, .origin = Frame::Origin::kUser}) == kApplication;
  });
  return sites;
}

void write_fields(JsonWriter& json, const LeakSuspect& suspect) {
  json.field("holder", holder_of(suspect)).field("named", !suspect.name.empty());
  constexpr std::string_view kKinds[] = {"objects", "fibers", "native"};
  json.field("kind", kKinds[static_cast<size_t>(suspect.kind)]).field("type", suspect.type);
  constexpr std::string_view kCauses[] = {"", "leak", "fragmentation"};
  json.field_or_null("cause", kCauses[static_cast<size_t>(suspect.cause)]);
  json.field_or_null("next_step", next_step_for(suspect));
  json.field_or_null("block", suspect.block).field("native_bytes", suspect.native_bytes);
  json.field("growth_objects", suspect.growth.objects);
  json.field("growth_bytes", suspect.growth.bytes);
  json.field("growth_entries", suspect.growth_entries);
  json.objects("path", suspect.path, [&](const Holding& step) { write_step(json, step); });
  json.strings("newest", suspect.newest);
  json.objects("sites", sites_of(suspect), [&](const LeakSuspect::Site& site) {
    growth::write(json, site.line);
    growth::write(json, site.tally);
  });
  json.objects("new_fibers", count_kinds(suspect.new_fibers), [&](const FiberKind& kind) {
    json.field("fibers", kind.count).field_or_null("name", kind.example.name);
    growth::write(json, kind.example.spawned_at);
  });
}

}  // namespace biopsy
