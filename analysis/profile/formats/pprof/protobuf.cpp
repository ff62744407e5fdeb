#include "profile/formats/pprof/protobuf.h"

#include <fmt/core.h>

#include <protozero/pbf_reader.hpp>

#include "base/error.h"

namespace biopsy {

ProtobufMessage::ProtobufMessage(std::string_view file, std::string_view bytes)
    : file_(file), offset_(bytes.data() - file.data()) {
  constexpr size_t kMostFields = 30'000'000;
  protozero::pbf_reader reader(bytes.data(), bytes.size());
  size_t left = bytes.size();
  try {
    for (; reader.next(); left = reader.length()) {
      if (fields_.size() == kMostFields) fail("has too many fields");
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        fields_.push_back({reader.tag(), true, reader.get_uint64()});
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const uint32_t tag = reader.tag();
        const protozero::data_view view = reader.get_view();
        fields_.push_back({.tag = tag, .bytes = {view.data(), view.size()}});
      } else {
        reader.skip();
      }
    }
  } catch (const protozero::exception&) {
    throw Error(
        fmt::format("the field at byte {} is damaged or cut short", offset_ + bytes.size() - left));
  }
}

void ProtobufMessage::fail(std::string_view problem) const {
  throw Error(fmt::format("the record at byte {} {}", offset_, problem));
}

uint64_t ProtobufMessage::last_number(uint32_t tag) const {
  uint64_t number = 0;
  for (const Field& field : fields_) {
    if (field.tag == tag) number = field.number;
  }
  return number;
}

// A writer may pack them into one field, or repeat the field.
std::vector<uint64_t> ProtobufMessage::all_numbers(uint32_t tag) const {
  std::vector<uint64_t> numbers;
  for (const Field& field : fields_) {
    if (field.tag != tag) continue;
    if (field.is_number) numbers.push_back(field.number);
    const char* end = field.bytes.data() + field.bytes.size();
    try {
      for (const char* next = field.bytes.data(); next != end;) {
        numbers.push_back(protozero::decode_varint(&next, end));
      }
    } catch (const protozero::exception&) {
      fail("has a damaged list of numbers");
    }
  }
  return numbers;
}

std::vector<std::string_view> ProtobufMessage::all_strings(uint32_t tag) const {
  std::vector<std::string_view> strings;
  for (const Field& field : fields_) {
    if (field.tag != tag) continue;
    if (field.is_number) fail(fmt::format("has a number in field {}", tag));
    strings.push_back(field.bytes);
  }
  return strings;
}

}  // namespace biopsy
