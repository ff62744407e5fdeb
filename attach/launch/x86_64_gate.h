#pragma once

#include <string>
#include <string_view>

#include "base/address.h"

extern "C" const char biopsy_gate_start[], biopsy_gate_addresses[];

namespace biopsy::machine {

constexpr std::string_view kSystemCallInstruction = "\x0f\x05";

// See x86_64_gate.S. `entry_slot` is where the auxiliary vector holds the entry point.
inline std::string gate_code(Address entry, Address entry_slot) {
  const uint64_t addresses[] = {entry.value(), entry_slot.value()};
  return std::string(biopsy_gate_start, biopsy_gate_addresses)
      .append(reinterpret_cast<const char*>(addresses), sizeof addresses);
}

}  // namespace biopsy::machine
