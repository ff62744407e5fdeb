#include "profile/formats/json.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/text.h"

namespace biopsy {

using simdjson::dom::element;

struct JsonParser {
  simdjson::dom::parser parser;
  element root;

  static element unwrap(const JsonValue& value) { return std::bit_cast<element>(value.element_); }

  static JsonValue wrap(const JsonDocument* document, element inside) {
    JsonValue value;
    value.document_ = document;
    value.element_ = std::bit_cast<decltype(value.element_)>(inside);
    return value;
  }

  // Only a failure needs a path, so it is searched for then. The parser bounds the depth.
  static std::optional<std::string> path(const JsonValue& from, const JsonValue& to) {
    if (from.element_ == to.element_) return "";
    if (from.is_array()) {
      size_t index = 0;
      for (const JsonValue& item : from.items()) {
        if (const auto rest = path(item, to)) return fmt::format("[{}]{}", index, *rest);
        ++index;
      }
    } else if (from.is_object()) {
      for (const auto& [key, value] : from.fields()) {
        if (const auto rest = path(value, to)) return "." + shorten(printable(key), 40) + *rest;
      }
    }
    return std::nullopt;
  }
};

namespace {

// The tree parser does not say where it failed. The lazy one does, once it is led there.
bool is_sound(simdjson::ondemand::value value, int depth) {
  using simdjson::ondemand::json_type;
  constexpr int kMostDepth = 100;
  json_type type{};
  if (depth > kMostDepth || value.type().get(type)) return false;
  simdjson::ondemand::value inner;
  switch (type) {
    case json_type::array:
      for (auto item : value.get_array()) {
        if (item.get(inner) || !is_sound(inner, depth + 1)) return false;
      }
      return true;
    case json_type::object:
      for (auto field : value.get_object()) {
        if (field.value().get(inner) || !is_sound(inner, depth + 1)) return false;
      }
      return true;
    case json_type::number:
      return !value.get_double().error();
    case json_type::string:
      return !value.get_string().error();
    case json_type::boolean:
      return !value.get_bool().error();
    default:
      return trim(value.raw_json_token()) == "null";
  }
}

// For what the parser refuses before it looks at the structure.
size_t first_bad_character(std::string_view bytes) {
  bool in_string = false;
  bool is_escaped = false;
  size_t offset = 0;
  for (; offset < bytes.size(); offset += utf8_length(bytes.substr(offset))) {
    const auto byte = static_cast<unsigned char>(bytes[offset]);
    if (utf8_length(bytes.substr(offset)) == 0 || (in_string && byte < ' ')) break;
    if (byte == '"' && !is_escaped) in_string = !in_string;
    is_escaped = byte == '\\' && !is_escaped;
  }
  return offset;
}

size_t place_of_damage(std::string_view bytes) {
  const simdjson::padded_string padded(bytes);
  simdjson::ondemand::parser parser;
  simdjson::ondemand::document document;
  if (parser.iterate(padded).get(document)) return first_bad_character(bytes);
  // The lazy parser relies on brackets that are closed.
  if (!trim(bytes).ends_with('}')) return bytes.size();
  simdjson::ondemand::value root;
  if (!document.get_value().get(root)) is_sound(root, 0);
  const char* place = nullptr;
  return document.current_location().get(place) ? bytes.size() : place - padded.data();
}

element unwrap(const JsonValue* value) {
  return JsonParser::unwrap(*value);
}

template <typename T>
T as(const JsonValue* value, std::string_view otherwise) {
  T content{};
  if (unwrap(value).get(content)) value->fail(otherwise);
  return content;
}

}  // namespace

JsonDocument::JsonDocument(std::string_view bytes) : parser_(std::make_unique<JsonParser>()) {
  const simdjson::error_code error =
      parser_->parser.parse(bytes.data(), bytes.size()).get(parser_->root);
  if (!error) return;
  if (error == simdjson::MEMALLOC) throw std::bad_alloc();
  const size_t place = place_of_damage(bytes);
  if (place >= bytes.size()) {
    throw Error(fmt::format("its JSON is not complete where it ends, at byte {}", bytes.size()));
  }
  throw Error(fmt::format("its JSON is damaged near byte {}", place));
}

JsonDocument::~JsonDocument() = default;

JsonValue JsonDocument::root() const {
  return JsonParser::wrap(this, parser_->root);
}

bool JsonValue::is_null() const {
  return unwrap(this).is_null();
}

bool JsonValue::is_number() const {
  return unwrap(this).is_number();
}

bool JsonValue::is_text() const {
  return unwrap(this).is_string();
}

bool JsonValue::is_array() const {
  return unwrap(this).is_array();
}

bool JsonValue::is_object() const {
  return unwrap(this).is_object();
}

double JsonValue::number() const {
  return as<double>(this, "is not a number");
}

uint64_t JsonValue::whole() const {
  if (uint64_t exact = 0; !unwrap(this).get(exact)) return exact;
  const double value = number();
  if (value < 0 || value >= 0x1p64 || value != std::floor(value)) fail("is not a whole number");
  return static_cast<uint64_t>(value);
}

size_t JsonValue::index(size_t size) const {
  const uint64_t value = whole();
  if (value >= size) fail(fmt::format("refers to item {} of a list of {}", value, size));
  return value;
}

std::string_view JsonValue::text() const {
  return as<std::string_view>(this, "is not a string");
}

std::vector<JsonValue> JsonValue::items() const {
  const auto array = as<simdjson::dom::array>(this, "is not a list");
  std::vector<JsonValue> all;
  all.reserve(array.size());
  for (const element item : array) all.push_back(JsonParser::wrap(document_, item));
  return all;
}

std::vector<std::pair<std::string_view, JsonValue>> JsonValue::fields() const {
  std::vector<std::pair<std::string_view, JsonValue>> all;
  for (const auto field : as<simdjson::dom::object>(this, "is not an object")) {
    all.emplace_back(field.key, JsonParser::wrap(document_, field.value));
  }
  return all;
}

JsonValue JsonValue::operator[](std::string_view key) const {
  const std::optional<JsonValue> value = find(key);
  if (!value) fail(fmt::format("has no \"{}\"", printable(key)));
  return *value;
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  element value;
  if (as<simdjson::dom::object>(this, "is not an object")[key].get(value) || value.is_null()) {
    return std::nullopt;
  }
  return JsonParser::wrap(document_, value);
}

std::string_view JsonValue::text_at(std::string_view key) const {
  const std::optional<JsonValue> value = find(key);
  return value ? value->text() : std::string_view();
}

double JsonValue::number_at(std::string_view key) const {
  const std::optional<JsonValue> value = find(key);
  return value ? value->number() : 0;
}

void JsonValue::fail(std::string_view problem) const {
  std::string place = JsonParser::path(document_->root(), *this).value_or("");
  if (place.starts_with('.')) place.erase(0, 1);
  throw Error(fmt::format("{} {}", place.empty() ? "its JSON" : place, problem));
}

bool has_json_key(std::string_view bytes, std::string_view key) {
  if (!trim(bytes).starts_with('{')) return false;
  const std::string quoted = fmt::format("\"{}\"", key);
  // Without the colon it may be a function's name.
  for (size_t at = 0; (at = bytes.find(quoted, at)) != std::string_view::npos;) {
    at = bytes.find_first_not_of(" \t\r\n", at + quoted.size());
    if (at != std::string_view::npos && bytes[at] == ':') return true;
  }
  return false;
}

}  // namespace biopsy
