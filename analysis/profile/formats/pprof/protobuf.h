#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace biopsy {

// One protobuf message, taken apart. Damage throws an Error with the byte at which it lies.
class ProtobufMessage {
 public:
  // `bytes` are a part of `file`.
  ProtobufMessage(std::string_view file, std::string_view bytes);

  // Fields go by an enum of their numbers. One that is absent is zero, or empty.
  uint64_t number(auto field) const { return last_number(static_cast<uint32_t>(field)); }
  std::vector<uint64_t> numbers(auto field) const {
    return all_numbers(static_cast<uint32_t>(field));
  }
  std::vector<std::string_view> strings(auto field) const {
    return all_strings(static_cast<uint32_t>(field));
  }
  void for_each(auto field, auto visit) const {
    for (const std::string_view bytes : strings(field)) visit(ProtobufMessage(file_, bytes));
  }

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  struct Field {
    uint32_t tag = 0;
    bool is_number = false;
    uint64_t number = 0;
    std::string_view bytes;
  };

  uint64_t last_number(uint32_t tag) const;
  std::vector<uint64_t> all_numbers(uint32_t tag) const;
  std::vector<std::string_view> all_strings(uint32_t tag) const;

  std::string_view file_;
  size_t offset_;
  std::vector<Field> fields_;
};

}  // namespace biopsy
