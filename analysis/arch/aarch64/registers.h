#pragma once

#include "arch/registers.h"

namespace biopsy::aarch64 {

// x0 to x30 are numbered as they are named.
enum Register : uint8_t {
  kX0 = 0,
  kX1 = 1,
  kCallNumber = 8,
  kScratch = 16,  // which any call may change on its way
  kX19 = 19,
  kX20 = 20,
  kFp = 29,
  kLr = 30,
  kSp = 31,
  kPc = 32,
  kFlags = 33,
  kTpidr = 34,
};

// Among the flags: the kind of branch that led here, which may call for a landing pad.
inline constexpr uint64_t kBranchType = 3 << 10;

// What the kernel puts on the stack for a signal's handler. Records of vector registers follow.
struct SignalContext {
  char siginfo[128];
  uint64_t flags, link;
  uint64_t other_stack, other_stack_flags, other_stack_bytes;
  uint64_t mask, unused[16];
  uint64_t fault_address;
  std::array<uint64_t, kFlags + 1> registers;
  uint64_t padding;
};
static_assert(sizeof(SignalContext) == 592);

// The first word of the first of those records: FPSIMD_MAGIC, and its size.
inline constexpr uint64_t kVectorRecordHeader = uint64_t{528} << 32 | 0x46508001;

}  // namespace biopsy::aarch64
