#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/address.h"
#include "base/frame.h"
#include "base/io/sink.h"

namespace biopsy {

// A JSON string of valid UTF-8, with stray bytes replaced. Controls and '<' are escaped, so it is
// also safe on a terminal and inside a <script>.
std::string json_quoted(std::string_view untrusted);

// Streams JSON, so that a list of millions needs no memory.
//
//   json.field("objects", 5).key("types").array([&] { json.value("String"); });
class JsonWriter {
 public:
  explicit JsonWriter(Sink& out) : out_(out) {}

  JsonWriter& key(std::string_view name);

  JsonWriter& null() { return token("null"); }
  JsonWriter& value(bool flag) { return token(flag ? "true" : "false"); }
  JsonWriter& value(std::integral auto number) { return token(std::to_string(number)); }
  JsonWriter& value(double number);
  JsonWriter& value(std::string_view text) { return token(json_quoted(text)); }
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(Address address) { return value(to_string(address)); }
  JsonWriter& value(const Frame& frame);
  void fields_of(const Frame& frame);

  template <typename T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : null();
  }

  template <typename T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }

  // For the models' "unknown": an empty string, a zero line or a null address.
  template <typename T>
  JsonWriter& field_or_null(std::string_view name, const T& content) {
    return content == T() ? key(name).null() : field(name, content);
  }

  JsonWriter& object(std::invocable auto write_fields) { return nest("{", write_fields, "}"); }
  JsonWriter& array(std::invocable auto write_items) { return nest("[", write_items, "]"); }

  // "name": [{…}, …], with one object for each of `items`.
  JsonWriter& objects(std::string_view name, const auto& items, auto write_fields) {
    return key(name).array([&] {
      for (const auto& item : items) object([&] { write_fields(item); });
    });
  }

  JsonWriter& strings(std::string_view name, const auto& texts) {
    return key(name).array([&] {
      for (const std::string& text : texts) value(text);
    });
  }

  // The fields that another writer has written, outside any object.
  JsonWriter& splice(std::string_view fields) { return fields.empty() ? *this : token(fields); }

 private:
  JsonWriter& token(std::string_view text);

  JsonWriter& nest(std::string_view open, auto& write_inside, std::string_view close) {
    token(open);
    needs_comma_ = false;
    write_inside();
    needs_comma_ = false;
    return token(close);
  }

  Sink& out_;
  bool needs_comma_ = false;
};

}  // namespace biopsy
