#include "ruby/heap/inspect_value.h"

#include <fmt/core.h>

#include <algorithm>

#include "ruby/values/locals.h"
#include "ruby/values/lookup.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::ruby {
namespace {

class Fields {
 public:
  Fields(ValueReader& reader, const InspectOptions& options, InspectedValue& whole)
      : reader_(reader),
        objects_(reader.objects()),
        printer_(reader),
        part_{options.most_fields, options.from_end},
        whole_(whole) {}

  void add_all_of(Address value) {
    const ValueType type = objects_.type_of(value);
    if (const std::optional<Entries> items = printer_.set_items(value, part_)) {
      whole_.field_count = items->count;
      for (const Entry& item : items->some) add("", item.key);
    } else if (type == ValueType::kHash) {
      const Entries entries = reader_.entries(value, part_);
      whole_.field_count = entries.count;
      whole_.has_keys = true;
      for (const Entry& entry : entries.some) add(printer_.print(entry.key), entry.value);
    } else if (type == ValueType::kArray) {
      add_items(value);
    } else if (is_queue_type(objects_.data_name(value))) {
      add_items(objects_.pointer(objects_.data(value), objects_.layout().queue_items));
    } else {
      const std::vector<Variable> variables = variables_of(value);
      add_part(variables.size(),
               [&](uint64_t at) { add(variables[at].name, variables[at].value); });
    }
  }

 private:
  std::vector<Variable> variables_of(Address value) {
    if (objects_.type_of(value) == ValueType::kStruct) return reader_.members(value);
    if (objects_.data_name(value) == "proc") return Locals(reader_).captured_by(value);
    std::vector<Variable> all = reader_.variables(value);
    std::erase_if(all, [](const Variable& each) { return !each.name.starts_with('@'); });
    std::vector<Variable> constants = reader_.constants(value);
    std::ranges::sort(constants, {}, &Variable::name);
    all.insert(all.end(), constants.begin(), constants.end());
    return all;
  }

  void add_items(Address array) {
    add_part(objects_.array_length(array),
             [&](uint64_t at) { add(fmt::format("[{}]", at), objects_.array_at(array, at)); });
  }

  void add_part(uint64_t count, const auto& add_one) {
    whole_.field_count = count;
    const uint64_t shown = std::min(count, part_.most);
    for (uint64_t at = 0; at < shown; ++at) add_one(part_.from_end ? count - shown + at : at);
  }

  void add(std::string name, Address value) {
    const bool is_string = objects_.type_of(value) == ValueType::kString;
    whole_.fields.push_back(
        printer_.named(std::move(name), value, InspectOptions::of_field(is_string)));
  }

  ValueReader& reader_;
  const Objects& objects_;
  Printer printer_;
  Part part_;
  InspectedValue& whole_;
};

}  // namespace

InspectedValue inspect_value(const Target& target, const std::string& name,
                             const InspectOptions& options, Monitor& monitor) {
  const Interpreter ruby(target);
  const Modules modules(target, options.symbols_file);
  const VmRoots roots = find_vm_roots(target, ruby, modules);
  const CachedMemory memory(target);
  ValueReader reader(memory, ruby, roots);
  reader.prove();

  const Address value = look_up(target, reader, name, monitor);
  const bool is_string = reader.objects().type_of(value) == ValueType::kString;
  const NamedValue whole = Printer(reader).named(name, value, options.of_whole(is_string));
  InspectedValue found{.address = whole.address, .value = whole.value};
  try {
    found.type = reader.class_name(value);
    Fields(reader, options, found).add_all_of(value);
  } catch (const UnreadableMemory& error) {
    found.notes.push_back(fmt::format("It is damaged: {}", error.what()));
  }
  return found;
}

}  // namespace biopsy::ruby
