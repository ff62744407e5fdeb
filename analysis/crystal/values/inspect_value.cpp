#include "crystal/values/inspect_value.h"

#include <fmt/core.h>

#include <algorithm>

#include "crystal/values/object.h"
#include "crystal/values/printer.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::crystal {
namespace {

constexpr const char* kNeedsDebugBuild =
    "Only a --debug build knows its fields. Give --symbols such a build of the same source.";

// A global, or an address, and then any fields: "App::BUS.@subscribers".
Address look_up(const Memory& memory, const Catalog& catalog, const Printer& printer,
                const std::string& what) {
  const auto next_field = [&](size_t from) {
    size_t at = what.find(".@", from);
    while (at != what.npos && what.compare(at, 3, ".@@") == 0) at = what.find(".@", at + 1);
    return std::min(at, what.size());
  };
  size_t end = next_field(0);
  const std::string start = what.substr(0, end);
  const Address global = catalog.address_of_global(start);
  Address object = global ? word_at(memory, global) : parse_address(start).value_or(Address());
  if (!object) {
    throw Error(fmt::format("{} is no constant or class variable that holds an object.", start),
                "`heap find` gives addresses. Names need a build with symbols.");
  }
  while (end < what.size()) {
    const size_t begin = std::exchange(end, next_field(end + 1)) + 1;
    const Members members = printer.members_of(object, UINT16_MAX, false);
    const auto member =
        std::ranges::find(members.some, what.substr(begin, end - begin), &Member::name);
    object = member != members.some.end() ? printer.object_in(member->value) : Address();
    if (!object)
      throw Error(fmt::format("no object is known as {}.", what.substr(0, end)), kNeedsDebugBuild);
  }
  return object;
}

}  // namespace

InspectedValue inspect_value(const Target& target, const std::string& what,
                             const InspectOptions& options, Monitor& monitor) try {
  const Modules modules(target);
  const Catalog catalog(target, modules, options.symbols_file, monitor);
  const CachedMemory memory(target);
  Printer printer(memory, catalog);
  const Address object = look_up(memory, catalog, printer, what);
  const std::string type = printer.type_of(object);
  const Members members = printer.members_of(object, options.most_fields, options.from_end);
  InspectedValue found{.address = object,
                       .type = type,
                       .value = printer.print_object(object, options.of_whole(type == "String")),
                       .field_count = members.count,
                       .has_keys = members.kind == Members::Kind::kEntries};
  if (type == "String") return {.address = object, .type = type, .value = found.value};
  for (const Member& member : members.some) {
    const Address held = printer.object_in(member.value);
    const bool is_string = Object(memory, held, kWord).type_id() == 1;
    found.fields.push_back({member.key ? printer.print(*member.key, {}) : member.name,
                            printer.print(member.value, InspectOptions::of_field(is_string)),
                            held});
  }
  if (members.kind == Members::Kind::kUnknown) found.notes.emplace_back(kNeedsDebugBuild);
  return found;
} catch (const UnreadableMemory&) {
  throw Error(fmt::format("no object starts at {} in {}.", what, target.name()),
              "Take a fresh address from `heap find`.");
}

}  // namespace biopsy::crystal
