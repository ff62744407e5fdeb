#pragma once

#include <string>
#include <string_view>

#include "attach/arch/bytes.h"
#include "base/address.h"

extern "C" const char biopsy_barrier_start[], biopsy_barrier_addresses[];

namespace biopsy::machine {

constexpr std::string_view kSystemCallInstruction = "\x0f\x05";

// See start_barrier.S. `entry_slot` is where the auxiliary vector holds the entry point.
inline std::string barrier_code(Address entry, Address entry_slot) {
  return std::string(biopsy_barrier_start, biopsy_barrier_addresses) + bytes_of(entry) +
         bytes_of(entry_slot);
}

}  // namespace biopsy::machine
