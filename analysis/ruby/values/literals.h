#pragma once

#include <string>

#include "ruby/values/value_reader.h"

// Values that hold no others, as `inspect` spells them in a UTF-8 locale.
namespace biopsy::ruby {

std::string string_literal(const ValueReader::Text& text);
std::string symbol_literal(const std::string& name);

// "name:" or "\"two words\":", as the key of a Hash from Ruby 3.4 on.
std::string symbol_as_key(const std::string& name);

bool is_identifier(std::string_view name);
std::string float_literal(double number);

// Of a small or a large Integer.
std::string integer_literal(const Objects& objects, Address value);

// A local time whose offset Ruby has not yet worked out is given in UTC.
std::string time_literal(const ValueReader& reader, Address time);

}  // namespace biopsy::ruby
