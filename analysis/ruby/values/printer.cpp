#include "ruby/values/printer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "ruby/values/literals.h"

namespace biopsy::ruby {
namespace {

constexpr int64_t kFirstWord = 16;
constexpr int64_t kSecondWord = 24;

}  // namespace

std::string Printer::print(Address value, const ValueLimits& limits) {
  limits_ = limits;
  add(value);
  return std::exchange(text_, {});
}

NamedValue Printer::named(std::string name, Address value, const ValueLimits& limits) {
  return {std::move(name), print(value, limits), reader_.is_in_heap(value) ? value : Address()};
}

void Printer::add(Address value) {
  const size_t before = text_.size();
  const size_t depth = open_.size();
  try {
    reader_.is_in_heap(value) ? add_in_heap(value) : add_immediate(value);
  } catch (const UnreadableMemory&) {
    open_.resize(depth);
    text_.resize(before);
    text_ += fmt::format("#<unreadable {}>", to_string(value));
  }
}

void Printer::add_immediate(Address value) {
  if (const auto integer = small_integer(value)) {
    text_ += std::to_string(*integer);
  } else if (const auto number = reader_.float_of(value)) {
    text_ += float_literal(*number);
  } else if (const auto name = reader_.symbol_name(value)) {
    text_ += symbol_literal(*name);
  } else if (value == reader_.nil()) {
    text_ += "nil";
  } else if (value == kTrue || value == kFalse) {
    text_ += value == kTrue ? "true" : "false";
  } else {
    throw UnreadableMemory(value);
  }
}

std::string Printer::header_of(Address object) const {
  return fmt::format("#<{}:{:#018x}", reader_.class_name(object), object.value());
}

void Printer::add_in_heap(Address value) {
  const ValueType type = objects_.type_of(value);
  if (type != ValueType::kImemo) reader_.class_of(value);  // which other memory does not have
  switch (type) {
    case ValueType::kFloat:
    case ValueType::kSymbol:
      return add_immediate(value);
    case ValueType::kArray:
      return add_array(value);
    case ValueType::kHash:
      return add_hash(value);
    case ValueType::kStruct:
      return add_struct(value);
    case ValueType::kObject:
      return add_object(value);
    case ValueType::kData:
      return add_data(value);
    case ValueType::kRegexp:
      return add_regexp(value);
    case ValueType::kString:
      text_ += string_literal(reader_.string(value, limits_.string_bytes));
      return;
    case ValueType::kBigInteger:
      text_ += integer_literal(objects_, value);
      return;
    case ValueType::kClass:
    case ValueType::kModule:
      text_ += reader_.module_name(value);
      return;
    case ValueType::kRational:
      text_ +=
          fmt::format("({}/{})", integer_literal(objects_, objects_.pointer(value, kFirstWord)),
                      integer_literal(objects_, objects_.pointer(value, kSecondWord)));
      return;
    case ValueType::kFile: {
      const std::optional<int> number = objects_.descriptor(value);
      text_ += fmt::format("#<{}:{}>", reader_.class_name(value),
                           number ? fmt::format("fd {}", *number) : "(closed)");
      return;
    }
    case ValueType::kMatch:
    case ValueType::kComplex:
    case ValueType::kImemo:
      text_ += header_of(value) + ">";
      return;
    default:
      throw UnreadableMemory(value);
  }
}

void Printer::add_items(Address owner, uint64_t shown, uint64_t count, const auto& add_item) {
  if (count == 0) return;
  if (std::ranges::count(open_, owner) > 0) {
    text_ += "...";
    return;
  }
  open_.push_back(owner);
  uint64_t index = 0;
  for (; index < std::min(shown, limits_.items) && open_.size() <= limits_.depth &&
         text_.size() < limits_.bytes;
       ++index) {
    if (index > 0) text_ += ", ";
    add_item(index);
  }
  if (index < count) text_ += index > 0 ? fmt::format(", … {} more", count - index) : "…";
  open_.pop_back();
}

void Printer::add_array(Address array) {
  const uint64_t length = objects_.array_length(array);
  if (length > 0) objects_.array_at(array, length - 1);  // a length must lead somewhere
  text_ += '[';
  add_items(array, length, length, [&](uint64_t index) { add(objects_.array_at(array, index)); });
  text_ += ']';
}

void Printer::add_hash(Address hash) {
  const Entries entries = reader_.entries(hash, {limits_.items});
  const bool is_modern = reader_.ruby().is_at_least(3, 4);
  text_ += '{';
  add_items(hash, entries.some.size(), entries.count, [&](uint64_t index) {
    const auto [key, value] = entries.some[index];
    if (const auto name = is_modern ? reader_.symbol_name(key) : std::nullopt) {
      text_ += symbol_as_key(*name) + " ";
    } else {
      add(key);
      text_ += is_modern ? " => " : "=>";
    }
    add(value);
  });
  text_ += '}';
}

void Printer::add_variables(Address owner, const std::vector<Variable>& variables) {
  add_items(owner, variables.size(), variables.size(), [&](uint64_t index) {
    const std::string& name = variables[index].name;
    const bool is_plain = name.starts_with('@') || is_identifier(name);
    text_ += (is_plain ? name : symbol_literal(name)) + "=";
    add(variables[index].value);
  });
}

void Printer::add_struct(Address value) {
  if (reader_.is_a(value, "Range")) {
    const std::vector<Address> parts = reader_.member_values(value);
    if (parts.size() < 3) throw UnreadableMemory(value);
    return add_items(value, 1, 1, [&](uint64_t /*index*/) {
      const bool shows_nil = parts[0] == parts[1];
      if (parts[0] != reader_.nil() || shows_nil) add(parts[0]);
      text_ += parts[2] == kTrue ? "..." : "..";
      if (parts[1] != reader_.nil() || shows_nil) add(parts[1]);
    });
  }
  const std::vector<Variable> members = reader_.members(value);
  const std::string name = reader_.names().of_class(reader_.class_of(value));
  text_ += (reader_.is_a(value, "Data") ? "#<data " : "#<struct ") + name;
  if (std::ranges::count(open_, value) > 0) {
    text_ += ':';
  } else if (!name.empty() && !members.empty()) {
    text_ += ' ';
  }
  add_variables(value, members);
  text_ += '>';
}

// Ruby 4.0 made it a class of its own, whose table has keys alone.
std::optional<Entries> Printer::set_items(Address value, Part part) {
  if (objects_.data_name(value) == "set") {
    return read_set_table(objects_.memory(), objects_.data(value), part);
  }
  if (objects_.type_of(value) != ValueType::kObject) return std::nullopt;
  const auto hash = find_variable(reader_.variables(value), "@hash");
  if (!hash || objects_.type_of(*hash) != ValueType::kHash || !reader_.is_a(value, "Set")) {
    return std::nullopt;
  }
  return reader_.entries(*hash, part);
}

bool Printer::add_set(Address value) {
  const std::optional<Entries> items = set_items(value, {limits_.items});
  if (!items) return false;
  const bool is_modern = reader_.ruby().is_at_least(4, 0);
  const std::string name = reader_.class_name(value);
  text_ += is_modern ? name + "[" : "#<" + name + ": {";
  add_items(value, items->some.size(), items->count,
            [&](uint64_t index) { add(items->some[index].key); });
  text_ += is_modern ? "]" : "}>";
  return true;
}

void Printer::add_object(Address object) {
  if (add_set(object)) return;
  std::vector<Variable> variables = reader_.variables(object);
  if (const auto message = find_variable(variables, "mesg");
      message && objects_.type_of(*message) == ValueType::kString) {
    const ValueReader::Text text = reader_.string(*message, limits_.string_bytes);
    text_ += fmt::format("#<{}: {}{}>", reader_.class_name(object), printable(text.bytes),
                         text.bytes.size() < text.length ? "…" : "");
    return;
  }
  std::erase_if(variables, [](const Variable& each) { return !each.name.starts_with('@'); });
  text_ += header_of(object) + (variables.empty() ? "" : " ");
  add_variables(object, variables);
  text_ += '>';
}

void Printer::add_data(Address object) {
  constexpr int64_t kProcFlags = 32;
  const std::string type = objects_.data_name(object);
  if (type == "time") {
    text_ += time_literal(reader_, object);
    return;
  }
  if (add_set(object)) return;
  text_ += header_of(object);
  if (const std::optional<Frame> site = backtraces_.site_of(object)) {
    const bool is_lambda = (objects_.number<uint8_t>(objects_.data(object), kProcFlags) & 2) != 0;
    text_ += fmt::format(" {}:{}{}", site->file, site->line, is_lambda ? " (lambda)" : "");
  }
  text_ += '>';
}

void Printer::add_regexp(Address regexp) {
  constexpr int64_t kOptions = 56;  // in the compiled pattern
  const Address source = objects_.pointer(regexp, kSecondWord);
  if (objects_.type_of(source) != ValueType::kString) throw UnreadableMemory(regexp);
  const ValueReader::Text text = reader_.string(source, limits_.string_bytes);
  const auto options = objects_.number<uint32_t>(objects_.pointer(regexp, kFirstWord), kOptions);
  text_ += '/';
  for (const char letter : text.bytes) {
    if (letter == '/' && text_.back() != '\\') text_ += '\\';
    text_ += letter;
  }
  text_ += text.bytes.size() < text.length ? "…/" : "/";
  for (const auto& [bit, letter] : {std::pair(4U, 'm'), std::pair(1U, 'i'), std::pair(2U, 'x')}) {
    if ((options & bit) != 0) text_ += letter;
  }
}

}  // namespace biopsy::ruby
