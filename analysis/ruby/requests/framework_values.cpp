#include "ruby/requests/framework_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostItems = 512;
constexpr uint64_t kLongestText = 4096;

auto or_nothing(const auto& read) -> decltype(read()) {
  try {
    return read();
  } catch (const UnreadableMemory&) {
    return {};
  }
}

}  // namespace

Address FrameworkValues::without_nil(std::optional<Address> value) const {
  return value && *value != reader_.nil() ? *value : Address();
}

Address FrameworkValues::local(const Call& call, std::string_view name) {
  if (!call.code) return {};
  return or_nothing(
      [&] { return without_nil(find_variable(locals_.own(call.code, call.variables), name)); });
}

std::pair<std::string, Address> FrameworkValues::first_parameter(const Call& call) {
  const auto found = or_nothing([&] { return locals_.first_parameter(call.code, call.variables); });
  if (!found) return {};
  return {found->name, without_nil(found->value)};
}

Address FrameworkValues::field(Address object, std::string_view name) {
  return or_nothing([&] { return without_nil(find_variable(reader_.variables(object), name)); });
}

Address FrameworkValues::constant(Address module, std::string_view name) {
  return or_nothing([&] {
    return without_nil(reader_.constant(module ? module : reader_.object_class(), name));
  });
}

Address FrameworkValues::fiber_local(Address locals, Address key) {
  return or_nothing(
      [&] { return without_nil(find_variable(reader_.fiber_locals(locals), text(key))); });
}

std::vector<Address> FrameworkValues::items(Address list) {
  return or_nothing([&] {
    if (objects_.data_name(list) == "weakmap") return reader_.weak_keys(list);
    std::vector<Address> all(std::min(objects_.array_length(list), kMostItems));
    for (size_t at = 0; at < all.size(); ++at) all[at] = objects_.array_at(list, at);
    return all;
  });
}

std::vector<std::pair<Address, Address>> FrameworkValues::entries(Address map) {
  std::vector<std::pair<Address, Address>> all;
  if (!is(map, ValueType::kHash)) return all;
  for (const Entry& each : or_nothing([&] { return reader_.entries(map, {kMostItems}); }).some) {
    all.emplace_back(each.key, each.value);
  }
  return all;
}

Address FrameworkValues::entry(Address map, std::string_view key) {
  for (const auto& [each, value] : entries(map)) {
    const auto has_its_length = [&, string = each] {
      return objects_.string_extent(string).second == key.size();
    };
    if (is(each, ValueType::kString) && !or_nothing(has_its_length)) continue;
    if (text(each) == key) return without_nil(value);
  }
  return {};
}

uint64_t FrameworkValues::length(Address collection) {
  return or_nothing([&] {
    return is(collection, ValueType::kHash) ? reader_.entries(collection, {0}).count
                                            : objects_.array_length(collection);
  });
}

std::string FrameworkValues::text(Address string) {
  return or_nothing([&] {
    return is(string, ValueType::kString) ? reader_.string(string, kLongestText).bytes
                                          : reader_.symbol_name(string).value_or("");
  });
}

std::optional<double> FrameworkValues::number(Address value) {
  if (const auto integer = small_integer(value)) return static_cast<double>(*integer);
  return or_nothing([&] { return reader_.float_of(value); });
}

std::optional<int> FrameworkValues::descriptor(Address io) {
  return or_nothing([&] { return objects_.descriptor(io); });
}

std::string FrameworkValues::class_name(Address value) {
  return or_nothing([&] { return reader_.class_name(value); });
}

std::string FrameworkValues::inspect(Address value) {
  return Printer(reader_).print(value, {.bytes = 200});
}

std::string FrameworkValues::name_of(Address object, Address block) {
  const std::optional<Frame> site = Printer(reader_).site_of(block);
  if (!site) return to_string(object);
  const std::string name = or_nothing([&]() -> std::string {
    const Address receiver = objects_.pointer(objects_.data(block), 0);
    const bool is_module = is(receiver, ValueType::kClass) || is(receiver, ValueType::kModule);
    const Address top = reader_.object_class();
    const Address module =
        is_module || !reader_.is_in_heap(receiver) ? receiver : reader_.class_of(receiver);
    for (const Address scope : {module, top}) {
      for (const auto& [constant, value] : reader_.constants(scope)) {
        if (value == object)
          return scope == top ? constant : reader_.module_name(scope) + "::" + constant;
      }
    }
    for (const auto& [variable, value] : reader_.variables(receiver)) {
      if (value == object) return reader_.module_name(module) + (is_module ? "." : "#") + variable;
    }
    return {};
  });
  if (!name.empty()) return name;
  const std::filesystem::path file(site->file);
  return fmt::format("{}:{}", (file.parent_path().filename() / file.filename()).string(),
                     site->line);
}

}  // namespace biopsy::ruby
