#include "ruby/values/lookup.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/numbers.h"
#include "base/text.h"
#include "ruby/fibers/heap_fibers.h"
#include "ruby/values/locals.h"

namespace biopsy::ruby {
namespace {

constexpr std::string_view kAtTopLevel = " at the top level";
constexpr std::string_view kInBlock = " in a block at ";
constexpr std::string_view kOfThread = "Thread.current[:";
constexpr const char* kUseAnAddress =
    "`heap leaks` and `heap find` give addresses, which `heap inspect` takes too.";

class Lookup {
 public:
  Lookup(const Memory& target, ValueReader& reader, const std::string& name, Monitor& monitor)
      : target_(target),
        reader_(reader),
        objects_(reader.objects()),
        name_(name),
        rest_(name),
        monitor_(monitor) {}

  Address run() {
    if (rest_.empty()) throw UsageError("heap inspect: the name is empty.");
    if (rest_.ends_with(kAtTopLevel)) return at_top_level();
    if (rest_.find(kInBlock) != rest_.npos) return in_block();
    Address value = start();
    while (!rest_.empty()) value = step(value);
    return value;
  }

 private:
  bool take(std::string_view prefix) {
    const bool has_it = rest_.starts_with(prefix);
    if (has_it) rest_.remove_prefix(prefix.size());
    return has_it;
  }

  std::string_view take_until(std::string_view ends) {
    const std::string_view word = rest_.substr(0, rest_.find_first_of(ends));
    rest_.remove_prefix(word.size());
    return word;
  }
  std::string_view take_word() { return take_until(".:[#"); }

  Address found(std::optional<Address> value) const {
    if (value) return *value;
    throw Error(fmt::format("there is no {}.", name_.substr(0, name_.size() - rest_.size())),
                kUseAnAddress);
  }

  // Where several objects have the name, any one of them could be the wrong one.
  Address only(const std::set<Address>& values) const {
    constexpr size_t kMostListed = 8;
    if (values.size() <= 1)
      return found(values.empty() ? std::nullopt : std::optional(*values.begin()));
    std::vector<std::string> listed;
    for (const Address value : values) {
      if (listed.size() < kMostListed) listed.push_back(to_string(value));
    }
    throw Error(fmt::format("{} values are named {}.", values.size(), name_),
                "Give an address, such as: " + join(listed, " "));
  }

  std::vector<SampledThread> threads() const {
    return sample_threads(objects_, reader_.roots().vm, {}).threads;
  }

  Address start() {
    if (take(kOfThread)) {
      const std::string_view key = take("\"") ? take_until("\"") : take_until("]");
      take("\"");
      take("]");
      std::set<Address> values;
      for (const SampledThread& thread : threads()) {
        if (const auto value = find_variable(reader_.fiber_locals(thread.fiber), key)) {
          values.insert(*value);
        }
      }
      return only(values);
    }
    if (rest_.starts_with('$')) return found(find_variable(reader_.globals(), take_word()));
    take("::");
    const std::string_view word = take_word();
    const auto constant = reader_.constant(reader_.object_class(), word);
    const std::optional<Address> address = constant ? std::nullopt : parse_address(word);
    if (!address) return found(constant);
    if (Printer(reader_).print(*address, {.depth = 0}).starts_with("#<unreadable") ||
        !reader_.is_in_heap(*address)) {
      throw Error(fmt::format("no object starts at {}.", to_string(*address)),
                  "Objects move and die, so take a fresh address, or give a name.");
    }
    return *address;
  }

  Address step(Address value) {
    if (take("::")) return found(reader_.constant(value, take_word()));
    if (take("[")) return entry_of(value);
    if (take("#")) return of_instances(value, take_word());
    if (!take(".")) throw UsageError(fmt::format("\"{}\" is no name and no address.", name_));
    const bool is_struct = objects_.type_of(value) == ValueType::kStruct;
    return found(
        find_variable(is_struct ? reader_.members(value) : reader_.variables(value), take_word()));
  }

  Address entry_of(Address collection) {
    const size_t end = rest_.starts_with('"') ? rest_.find("\"]", 1) + 1 : rest_.find(']');
    const std::string_view key = rest_.substr(0, end);
    rest_.remove_prefix(key.size());
    take("]");
    if (objects_.type_of(collection) == ValueType::kHash) {
      Printer printer(reader_);
      size_t searched = 0;
      for (const bool from_end : {false, true}) {
        const Entries entries = reader_.entries(collection, {.from_end = from_end});
        for (const Entry& entry : entries.some) {
          if (printer.print(entry.key, {.string_bytes = key.size()}) == key) return entry.value;
        }
        searched += entries.some.size();
        if (searched >= entries.count) return found(std::nullopt);
      }
      throw Error(
          fmt::format("{} is not among the first and last {} keys, and no others are searched.",
                      key, format_count(searched / 2)),
          kUseAnAddress);
    }
    const uint64_t length = objects_.array_length(collection);
    const bool from_end = key.starts_with('-');
    const uint64_t number = parse_unsigned(key.substr(from_end ? 1 : 0)).value_or(UINT64_MAX / 2);
    const uint64_t index = from_end ? length - number : number;
    return found(index < length ? std::optional(objects_.array_at(collection, index))
                                : std::nullopt);
  }

  // Of each object that `get` has a value for. Garbage may be among them, and may be partly freed.
  Address search_heap(ValueType type, Address klass, const auto& get) {
    std::set<Address> values;
    for (const Address object : find_objects(target_, reader_.roots(), type, klass, monitor_)) try {
        if (const std::optional<Address> value = get(object)) values.insert(*value);
      } catch (const UnreadableMemory&) {
        continue;
      }
    return only(values);
  }

  Address of_instances(Address klass, std::string_view variable) {
    return search_heap(ValueType::kObject, klass, [&](Address object) {
      return find_variable(reader_.variables(object), variable);
    });
  }

  Address in_block() {
    const std::string_view local = take_until(" ");
    const std::string_view place = std::exchange(rest_, {}).substr(kInBlock.size());
    Printer printer(reader_);
    Locals locals(reader_);
    const Address procs = objects_.pointer(reader_.ruby().require("rb_cProc"), 0);
    return search_heap(ValueType::kData, procs, [&](Address proc) -> std::optional<Address> {
      const std::optional<Frame> site = printer.site_of(proc);
      if (!site || fmt::format("{}:{}", base_name(site->file), site->line) != place) return {};
      return find_variable(locals.captured_by(proc), local);
    });
  }

  Address at_top_level() {
    const std::string_view local = take_until(" ");
    rest_ = {};
    const Address binding = found(reader_.constant(reader_.object_class(), "TOPLEVEL_BINDING"));
    return found(find_variable(Locals(reader_).captured_by(binding), local));
  }

  const Memory& target_;
  ValueReader& reader_;
  const Objects& objects_;
  const std::string& name_;
  std::string_view rest_;
  Monitor& monitor_;
};

}  // namespace

Address look_up(const Memory& target, ValueReader& reader, const std::string& name,
                Monitor& monitor) {
  return Lookup(target, reader, name, monitor).run();
}

}  // namespace biopsy::ruby
