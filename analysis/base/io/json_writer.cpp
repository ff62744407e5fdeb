#include "base/io/json_writer.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"

namespace biopsy {

std::string json_quoted(std::string_view untrusted) {
  std::string text = "\"";
  while (!untrusted.empty()) {
    const size_t length = utf8_length(untrusted);
    const auto lead = static_cast<uint8_t>(untrusted[0]);
    if (length == 0) {
      text += "\\ufffd";
    } else if (lead == '"' || lead == '\\') {
      text += {'\\', untrusted[0]};
    } else if (lead < 0x20 || lead == 0x7f || lead == '<') {
      text += fmt::format("\\u{:04x}", lead);
    } else if (length > 1) {
      text += printable(untrusted.substr(0, length));  // its \uXXXX is JSON's too
    } else {
      text += untrusted[0];
    }
    untrusted.remove_prefix(length == 0 ? 1 : length);
  }
  return text += '"';
}

JsonWriter& JsonWriter::token(std::string_view text) {
  if (needs_comma_) out_.write(",");
  out_.write(text);
  needs_comma_ = true;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  token(json_quoted(name) + ":");
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return std::isfinite(number) ? token(fmt::format("{:.3f}", number)) : null();
}

JsonWriter& JsonWriter::value(const Frame& frame) {
  return object([&] { fields_of(frame); });
}

void JsonWriter::fields_of(const Frame& frame) {
  field_or_null("function", frame.function).field_or_null("file", frame.file);
  field_or_null("line", frame.line).field_or_null("column", frame.column);
  field_or_null("address", frame.address).field("user", frame.origin == Frame::Origin::kUser);
}

}  // namespace biopsy
