#include "crystal/types/survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "crystal/symbols/demangle.h"
#include "crystal/types/code/code.h"
#include "crystal/types/dwarf.h"
#include "crystal/types/name_table.h"
#include "crystal/types/spelling.h"
#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

// What the code says of one id. Names are as symbols spell them.
struct Evidence {
  using Shape = std::pair<uint32_t, bool>;  // bytes, and whether pointer-free

  std::set<std::string_view> names;
  std::set<Shape> sure_shapes;
  std::set<Shape> possible_shapes;
  const Caller* constructor = nullptr;
  std::string_view container;
  SourcePlace made_at;
};

// Not a union, a class with subclasses, or a class object.
bool is_one_class(std::string_view type) {
  return !type.empty() && !type.starts_with('(') && !type.ends_with('+') &&
         !type.ends_with(".class") && !type.ends_with(":Module") && type != "Nil";
}

std::string_view without_nil(std::string_view type) {
  constexpr std::string_view kOrNil = " | Nil)";
  if (!type.starts_with('(') || !type.ends_with(kOrNil)) return type;
  const std::string_view other = type.substr(1, type.size() - 1 - kOrNil.size());
  return other.find(" | ") == other.npos ? other : type;
}

bool is_constructor(const Caller& caller) {
  return caller.method == "new" || caller.method.starts_with("new:");
}

// "Array(" for what array.cr constructs. These are known to be classes, whereas any other type in
// a symbol may be a struct that is passed as the object in it.
std::string_view container_made_by(const Caller& constructor, const Site& site) {
  struct Container {
    std::string_view file;
    uint32_t bytes;  // which sets it apart from its iterators
    std::string_view opening;
  };
  for (const Container& container : {Container{"array.cr", 24, "Array("},
                                     {"hash.cr", 56, "Hash("},
                                     {"deque.cr", 24, "Deque("}}) {
    if (constructor.is_core && base_name(constructor.file) == container.file &&
        site.bytes == container.bytes) {
      return container.opening;
    }
  }
  return {};
}

// Nothing is inlined in such code, so a method that returns what it allocates is of that class.
std::string_view name_in_plain_code(const Site& site, std::string_view symbol) {
  if (!site.returned) return {};
  const Signature method = signature_of(symbol);
  return is_cut(symbol) ? method.receiver : method.result;
}

void add_names_in_optimized_code(const Image& image, const Site& site, const Caller* constructor,
                                 std::set<std::string_view>& names) {
  const Signature method = signature_of(image.function_at(site.call));
  if (constructor != nullptr && !constructor->is_inlined && method.result == method.receiver) {
    names.insert(method.result);
  }
  const std::string_view container =
      constructor != nullptr ? container_made_by(*constructor, site) : "";
  const auto is_container = [&](std::string_view type) {
    return !container.empty() && type.starts_with(container);
  };
  if (site.returned && is_container(without_nil(method.result))) {
    names.insert(without_nil(method.result));
  }
  for (const uint64_t address : site.given_to) {
    const Signature callee = signature_of(image.function_at(address));
    if (callee.receiver.empty() && callee.name == "raise" && !site.pointer_free &&
        callee.arguments.find(',') == std::string_view::npos && callee.arguments != "String") {
      names.insert(callee.arguments);
    }
    // An unused `self` is dropped, and then an argument comes first.
    if (callee.of_instance && is_container(callee.receiver) &&
        callee.arguments.find(container) == std::string_view::npos) {
      names.insert(callee.receiver);
    }
  }
}

void weigh(const Image& image, const Site& site, const Caller* caller, Evidence& evidence) {
  const Caller* constructor = caller != nullptr && is_constructor(*caller) ? caller : nullptr;
  // Pointer.malloc, whose buffer starts with its first element.
  if (caller != nullptr && caller->method == "malloc") return;

  std::set<std::string_view> names;
  if (site.optimized) {
    add_names_in_optimized_code(image, site, constructor, names);
  } else {
    names.insert(name_in_plain_code(site, image.function_at(site.call)));
  }
  std::erase_if(names, [](std::string_view name) { return !is_one_class(name); });
  const bool is_sure = constructor != nullptr || !names.empty();
  (is_sure ? evidence.sure_shapes : evidence.possible_shapes)
      .emplace(site.bytes, site.pointer_free);
  evidence.names.merge(names);
  if (constructor != nullptr && constructor->called_at.column != 0) {
    evidence.made_at = constructor->called_at;
  }
  // A class without `initialize` gets one that says nothing of it.
  if (constructor == nullptr || evidence.constructor != nullptr ||
      base_name(constructor->file) == "primitives.cr")
    return;
  evidence.constructor = constructor;
  evidence.container = container_made_by(*constructor, site);
}

// Any method may be given an object, but where its id chooses between namesakes it is their `self`.
void add_names_by_dispatch(const Image& image, std::map<uint32_t, Evidence>& evidence) {
  for (const Dispatch& dispatch : find_dispatches(image)) {
    for (const auto& [id, function] : dispatch) {
      const Signature method = signature_of(image.function_at(function));
      const auto is_namesake = [&](const auto& branch) {
        const Signature other = signature_of(image.function_at(branch.second));
        return other.of_instance && other.receiver != method.receiver &&
               other.name == method.name && other.arguments == method.arguments;
      };
      const auto known = evidence.find(id);
      if (known != evidence.end() && method.of_instance && is_one_class(method.receiver) &&
          std::ranges::any_of(dispatch, is_namesake)) {
        known->second.names.insert(method.receiver);
      }
    }
  }
}

TypeFacts conclude(const Evidence& evidence) {
  TypeFacts type{.made_at = evidence.made_at};
  const auto& shapes =
      evidence.sure_shapes.empty() ? evidence.possible_shapes : evidence.sure_shapes;
  if (shapes.size() == 1) std::tie(type.instance_bytes, type.pointer_free) = *shapes.begin();
  type.is_certain = !evidence.sure_shapes.empty();
  if (const Caller* made = evidence.constructor) {
    type.constructor = fmt::format("{}:{}", base_name(made->file), made->line);
    type.generic = evidence.container.substr(0, evidence.container.find('('));
  }
  return type;
}

}  // namespace

Survey survey(const Image& image, Monitor& monitor) {
  const std::vector<Site> sites = find_sites(image);
  monitor.check();
  std::vector<uint64_t> inlined_calls;
  for (const Site& site : sites) {
    if (site.optimized) inlined_calls.push_back(site.call);
  }
  std::ranges::sort(inlined_calls);
  std::unordered_map<uint64_t, Caller> callers;
  if (image.file() != nullptr) callers = find_callers(*image.file(), inlined_calls);
  monitor.check();

  std::map<uint32_t, Evidence> evidence;
  for (const Site& site : sites) {
    const auto caller = callers.find(site.call);
    weigh(image, site, caller != callers.end() ? &caller->second : nullptr, evidence[site.type_id]);
  }

  if (!inlined_calls.empty()) add_names_by_dispatch(image, evidence);

  // A name counts only if it and its id have no other partner.
  std::map<std::string_view, int> claims;
  for (const auto& [_, of_id] : evidence) {
    for (const std::string_view name : of_id.names) ++claims[name];
  }
  Survey result;
  for (const Site& site : sites) result.allocations.emplace(site.type_id, site.call);
  for (const auto& [id, of_id] : evidence) {
    if (of_id.names.empty() && of_id.sure_shapes.empty() && of_id.possible_shapes.empty()) continue;
    TypeFacts& type = result.types[id] = conclude(of_id);
    if (of_id.names.size() == 1 && claims[*of_id.names.begin()] == 1) {
      type.name = spell_type(*of_id.names.begin());
    }
  }
  // Only unoptimized code is sure to show every allocation.
  result.complete = inlined_calls.empty() && !sites.empty();

  const NameTable table = find_name_table(image);
  if (table.classes != 0) {
    std::erase_if(result.types, [&](const auto& entry) {
      return entry.first >= table.classes && !entry.second.is_certain;
    });
    for (uint32_t id = 1; id < table.names.size(); ++id) {
      if (id >= table.classes && !result.types.contains(id)) continue;
      result.types[id].name = table.names[id];
      result.types[id].is_certain = true;
    }
    result.complete = true;
  }
  // Its size varies.
  result.types[StringHeader::kTypeId] = {
      .name = "String", .pointer_free = true, .is_certain = true};
  return result;
}

}  // namespace biopsy::crystal
