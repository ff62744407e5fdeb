#pragma once

#include "arch/registers.h"

namespace biopsy::x86_64 {

// clang-format off
enum Register : uint8_t {
  kRax, kRdx, kRcx, kRbx, kRsi, kRdi, kRbp, kRsp, kR8, kR9, kR10, kR11, kR12, kR13, kR14, kR15, kRip,
  kFlags, kFsBase, kGsBase, kCs, kSs, kDs, kEs, kFs, kGs
};
// clang-format on

inline constexpr uint16_t kUserCodeSegment = 0x33;
inline constexpr std::string_view kSystemCallInstruction = "\x0f\x05";

}  // namespace biopsy::x86_64
