#include "ruby/heap/name_holders.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <span>

#include "base/text.h"
#include "ruby/heap/inspector.h"
#include "runtime/heap_reader.h"

namespace biopsy::ruby {
namespace {

using Value = Vm::Value;
using Path = std::span<const Address>;

constexpr int kMostCopies = 3;

bool is_word(std::string_view text) {
  const auto is_letter = [](unsigned char c) {
    return c == '_' || c > 127 || std::isalpha(c) != 0;
  };
  return !text.empty() && is_letter(text.front()) &&
         std::ranges::all_of(text, [&](char c) { return is_letter(c) || (c >= '0' && c <= '9'); });
}

// The objects of the paths that a variable holds which can be spelled from anywhere. Of several
// names the first found is kept.
class WellKnown {
 public:
  WellKnown(Inspector& inspector, const std::vector<std::vector<Address>>& paths, Monitor& monitor)
      : inspector_(inspector), vm_(inspector.vm()) {
    for (const std::vector<Address>& path : paths) {
      for (const Address address : path) names_.try_emplace(address.value());
    }
    search_modules(monitor);
    search_globals();
    search_threads();
  }

  const std::string& name_of(Value object) const { return names_.at(object); }

 private:
  bool lacks_name(Value object) const {
    const auto found = names_.find(object);
    return found != names_.end() && found->second.empty();
  }

  // From Object down, so a class that was unloaded lends its name to nothing.
  void search_modules(Monitor& monitor) {
    const Value top = inspector_.exported("rb_cObject");
    std::vector<Value> modules{top};
    std::set<Value> seen{top};
    std::vector<std::pair<Value, Inspector::Variable>> variables;
    for (size_t next = 0; next < modules.size(); ++next) {
      monitor.check();
      const Value module = modules[next];
      const Inspector::Members members = inspector_.members_of(module);
      for (const Inspector::Variable& constant : members.constants) {
        if (inspector_.is_module(constant.value) && seen.insert(constant.value).second) {
          modules.push_back(constant.value);
        }
        if (!lacks_name(constant.value)) continue;
        const std::string name = inspector_.id_name(constant.id);
        names_[constant.value] = module == top ? name : within(module, "::", name);
      }
      for (const Inspector::Variable& variable : members.variables) {
        if (lacks_name(variable.value)) variables.emplace_back(module, variable);
      }
    }
    for (const auto& [module, variable] : variables) {
      const std::string name = inspector_.id_name(variable.id);
      if (lacks_name(variable.value) && name.starts_with('@')) {
        names_[variable.value] = within(module, ".", name);
      }
    }
  }

  std::string within(Value module, std::string_view separator, const std::string& name) {
    const std::string outer = inspector_.module_name(module);
    return outer.empty() ? "" : fmt::format("{}{}{}", outer, separator, name);
  }

  // Ruby's punctuation variables are computed, and reading $FILENAME opens a file.
  void search_globals() {
    for (const Value symbol : inspector_.items(vm_.protect("rb_f_global_variables"))) {
      const std::string name = inspector_.symbol_name(symbol);
      if (name.empty() || !is_word(name.substr(1)) || name == "$_" || name == "$FILENAME") continue;
      const Value value = vm_.protect("rb_gv_get", {vm_.c_string(name)});
      if (lacks_name(value)) names_[value] = name;
    }
  }

  void search_threads() {
    const Value thread_class = inspector_.exported("rb_cThread");
    for (const Value thread : inspector_.items(inspector_.ask(thread_class, "list"))) {
      for (const Value key : inspector_.items(inspector_.ask(thread, "keys"))) {
        const Value value =
            vm_.call("rb_thread_local_aref", {thread, vm_.call("rb_sym2id", {key})});
        if (lacks_name(value)) names_[value] = fmt::format("Thread.current[{}]", literal(key));
      }
      for (const Value key : inspector_.items(inspector_.ask(thread, "thread_variables"))) {
        const auto value = inspector_.ask(thread, "thread_variable_get", {key});
        if (!value || !lacks_name(*value)) continue;
        names_[*value] = fmt::format("Thread.current.thread_variable_get({})", literal(key));
      }
    }
  }

  std::string literal(Value symbol) {
    const std::string name = inspector_.symbol_name(symbol);
    return is_word(name) ? ":" + name : fmt::format(":\"{}\"", name);
  }

  Inspector& inspector_;
  Vm& vm_;
  std::map<Value, std::string> names_;
};

class Namer {
 public:
  Namer(Inspector& inspector, const WellKnown& known)
      : inspector_(inspector), vm_(inspector.vm()), known_(known) {}

  // A slot may have a new tenant, so an address counts only while the path's references still
  // hold: the one to the object itself, and all up to the variable.
  std::string name(Path path) {
    for (Path rest = path; !rest.empty(); rest = rest.subspan(1)) {
      const bool is_held = is_still_held(rest);
      if (!is_held && rest.size() == path.size()) break;
      std::string found = known_.name_of(rest[0].value());
      if (!found.empty() || !is_held || rest.size() == 1) return found;
      found = inspector_.is_environment(rest[1].value())
                  ? local_variable(rest)
                  : instance_variable(rest[1].value(), rest[0].value());
      if (!found.empty()) return found;
    }
    return "";
  }

 private:
  bool is_object(Address address) const {
    return inspector_.type_at(address.value()) != ValueType::kNone;
  }

  bool is_still_held(Path path) {
    if (!is_object(path[0])) return false;
    if (path.size() == 1) return inspector_.is_root(path[0].value());
    return is_object(path[1]) && inspector_.refers(path[1].value(), path[0].value());
  }

  std::string instance_variable(Value owner, Value object) {
    const ValueType type = inspector_.type_at(owner);
    if (type == ValueType::kImemo || type == ValueType::kIncludedModule ||
        inspector_.is_module(owner) || !inspector_.is_module(inspector_.class_of(owner))) {
      return "";
    }
    for (const Inspector::Variable& variable : inspector_.variables_of(owner)) {
      if (variable.value != object) continue;
      const std::string field = inspector_.id_name(variable.id);
      if (!field.starts_with('@')) continue;
      if (!known_.name_of(owner).empty()) return fmt::format("{}.{}", known_.name_of(owner), field);
      const std::string owners_class =
          inspector_.module_name(vm_.call("rb_class_real", {inspector_.class_of(owner)}));
      return owners_class.empty() ? "" : fmt::format("{}#{}", owners_class, field);
    }
    return "";
  }

  // `path` is an object, the environments of nested scopes, and then what keeps those.
  std::string local_variable(Path path) {
    const Value object = path[0].value();
    Path rest = path.subspan(1);
    while (rest.size() > 1 && is_still_held(rest)) {
      rest = rest.subspan(1);
      if (inspector_.is_environment(rest[0].value())) continue;
      const std::string found = in_block(rest[0].value(), object);
      if (!found.empty()) return found;
      break;
    }
    for (const auto& [id, value] :
         inspector_.members_of(inspector_.exported("rb_cObject")).constants) {
      if (inspector_.type_at(value) != ValueType::kData ||
          inspector_.class_of(value) != inspector_.exported("rb_cBinding") ||
          inspector_.id_name(id) != "TOPLEVEL_BINDING") {
        continue;
      }
      const std::string local = local_in(value, object);
      if (!local.empty()) return local + " at the top level";
    }
    return "";
  }

  std::string in_block(Value block, Value object) {
    if (inspector_.type_at(block) != ValueType::kData || inspector_.class_of(block) == 0 ||
        vm_.call("rb_obj_is_proc", {block}) != Vm::boolean(true)) {
      return "";
    }
    const std::vector<Value> place = inspector_.items(inspector_.ask(block, "source_location"));
    const auto binding = place.size() < 2 ? std::nullopt : inspector_.ask(block, "binding");
    const std::string local = binding ? local_in(*binding, object) : "";
    if (local.empty()) return "";
    const std::string file = vm_.text_of(place[0]);
    return fmt::format("{} in a block at {}:{}", local, base_name(file), place[1] >> 1);
  }

  std::string local_in(Value binding, Value object) {
    for (const Value local : inspector_.items(inspector_.ask(binding, "local_variables"))) {
      if (inspector_.ask(binding, "local_variable_get", {local}) == object) {
        return inspector_.symbol_name(local);
      }
    }
    return "";
  }

  Inspector& inspector_;
  Vm& vm_;
  const WellKnown& known_;
};

}  // namespace

std::vector<std::string> name_holders(Target& target,
                                      const std::vector<std::vector<Address>>& paths,
                                      Duration& pause, Monitor& monitor) {
  std::vector<std::string> names;
  // A path that fails a copy costs only its own name: the next copy starts after it.
  for (int copies = 1; names.size() < paths.size(); ++copies) {
    bool is_naming = false;
    try {
      const Interpreter ruby(target);
      const std::unique_ptr<Copy> copy = target.make_copy(monitor);
      pause += copy->pause();
      Vm vm(*copy, ruby, DumpOptions().patience);
      Inspector inspector(vm);
      const WellKnown known(inspector, paths, monitor);
      Namer namer(inspector, known);
      is_naming = true;
      while (names.size() < paths.size()) names.push_back(namer.name(paths[names.size()]));
    } catch (const Error& failure) {
      monitor.check();  // a --timeout is an Error too
      if (is_naming) names.emplace_back();
      if (copies < kMostCopies && dynamic_cast<const CopyFailed*>(&failure) != nullptr) continue;
      monitor.warn(fmt::format("Cannot name the holders: {}", failure.what()));
      names.resize(paths.size());
    }
  }
  return names;
}

}  // namespace biopsy::ruby
