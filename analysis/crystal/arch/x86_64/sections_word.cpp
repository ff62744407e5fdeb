#include <cstring>

#include "crystal/tracing/variables.h"

namespace biopsy::crystal {

using namespace std::string_view_literals;

bool treats_as_sections(std::string_view code, Address start, Address word) {
  // An instruction of the form OPERATION [rip + distance], CONSTANT.
  const auto has = [&](std::string_view operation, std::string_view constant) {
    int32_t distance = 0;
    const size_t length = operation.size() + sizeof distance + constant.size();
    for (size_t at = code.find(operation);
         at != std::string_view::npos && at + length <= code.size();
         at = code.find(operation, at + 1)) {
      std::memcpy(&distance, &code[at + operation.size()], sizeof distance);
      if (start.value() + at + length + distance == word.value() &&
          code.substr(at, length).ends_with(constant)) {
        return true;
      }
    }
    return false;
  };
  constexpr std::string_view kMoveWord = "\xc7\x05";
  constexpr std::string_view kTestByte = "\xf6\x05";
  return has(kMoveWord, "\0\0\0\0"sv) && has(kTestByte, "\x01") && has(kTestByte, "\x02");
}

}  // namespace biopsy::crystal
