#include "crystal/profiler/machine.h"

#include <algorithm>
#include <cstring>

namespace biopsy::crystal {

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

std::vector<Address> preserved_registers(const Registers& r) {
  return {Address(r.rbx), Address(r.rbp), Address(r.r12),
          Address(r.r13), Address(r.r14), Address(r.r15)};
}

}  // namespace biopsy::crystal
