#include <algorithm>
#include <cstring>

#include "crystal/arch/machine.h"

namespace biopsy::crystal::x86_64 {
namespace {

// By `lea REG, [rip + OFFSET]`, or where code has a fixed place by `mov REG, ADDRESS`.
std::vector<size_t> find_loads(std::string_view code, uint64_t start,
                               std::span<const uint64_t> addresses) {
  constexpr uint8_t kLea = 0x8d, kFromRip = 0x05, kAnyRegister = 0x38, kMoveToEax = 0xb8;
  const auto* bytes = reinterpret_cast<const uint8_t*>(code.data());
  const size_t size = code.size();
  std::vector<size_t> loads;
  for (size_t at = 2; at + sizeof(int32_t) <= size; ++at) {
    const bool is_relative = bytes[at - 2] == kLea && (bytes[at - 1] & ~kAnyRegister) == kFromRip;
    if (!is_relative && (bytes[at - 1] & ~7) != kMoveToEax) continue;
    int32_t operand = 0;
    std::memcpy(&operand, bytes + at, sizeof operand);
    const uint64_t loaded = (is_relative ? start + at + sizeof operand : 0) + operand;
    if (std::find(addresses.begin(), addresses.end(), loaded) != addresses.end()) {
      loads.push_back(at);
    }
  }
  return loads;
}

bool treats_as_sections(std::string_view code, Address start, Address word) {
  using namespace std::string_view_literals;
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

}  // namespace

const Machine kMachine{parked_top, running_top, find_loads, treats_as_sections};

}  // namespace biopsy::crystal::x86_64
