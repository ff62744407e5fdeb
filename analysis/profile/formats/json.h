#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace biopsy {

class JsonDocument;

// A part of a JsonDocument, cheap to copy. Asking it for what it is not throws an Error that
// names its place: "profiles[0].weights[3] is not a number".
class JsonValue {
 public:
  bool is_null() const;
  bool is_number() const;
  bool is_text() const;
  bool is_array() const;
  bool is_object() const;

  double number() const;
  uint64_t whole() const;           // not negative
  size_t index(size_t size) const;  // below `size`
  std::string_view text() const;
  std::vector<JsonValue> items() const;
  std::vector<std::pair<std::string_view, JsonValue>> fields() const;

  // Both search the object from its start. To find(), a null is absent.
  JsonValue operator[](std::string_view key) const;
  std::optional<JsonValue> find(std::string_view key) const;

  // Of a key that may be absent: then empty, or zero.
  std::string_view text_at(std::string_view key) const;
  double number_at(std::string_view key) const;

  // Throws, with this value's place before `problem`: "is negative".
  [[noreturn]] void fail(std::string_view problem) const;

 private:
  friend struct JsonParser;

  const JsonDocument* document_ = nullptr;
  std::array<uintptr_t, 2> element_{};  // the parser's own handle
};

class JsonDocument {
 public:
  // Throws an Error that names the byte at which `bytes` stop being JSON.
  explicit JsonDocument(std::string_view bytes);
  JsonDocument(const JsonDocument&) = delete;
  ~JsonDocument();

  JsonValue root() const;

 private:
  std::unique_ptr<struct JsonParser> parser_;
};

// Whether `bytes` start as an object and have this key at any depth. It parses nothing, so it
// tells the format of a damaged file too.
bool has_json_key(std::string_view bytes, std::string_view key);

}  // namespace biopsy
