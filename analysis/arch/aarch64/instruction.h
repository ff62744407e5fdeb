#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace biopsy::aarch64 {

inline constexpr size_t kInstructionBytes = 4;

inline constexpr uint32_t kSystemCall = 0xd4000001;  // svc 0
inline constexpr uint32_t kNop = 0xd503201f;
inline constexpr uint32_t kReturn = 0xd65f03c0;
inline constexpr uint32_t kLandingPad = 0xd503245f;   // bti c
inline constexpr uint32_t kSignReturn = 0xd503233f;   // paciasp, which is a landing pad too
inline constexpr uint32_t kCheckReturn = 0xd50323bf;  // autiasp
inline constexpr uint32_t kLeaveStub = 0xd61f0220;    // br x17

// The fields of one instruction. Each means something only in the forms that have it.
struct Instruction {
  uint32_t word = 0;

  // An undefined one past the end.
  static Instruction at(std::string_view code, size_t offset) {
    Instruction found;
    if (offset < code.size() && code.size() - offset >= kInstructionBytes) {
      std::memcpy(&found.word, code.data() + offset, kInstructionBytes);
    }
    return found;
  }

  bool is(uint32_t mask, uint32_t pattern) const { return (word & mask) == pattern; }
  uint32_t bits(int first, int count) const { return word >> first & ((1U << count) - 1); }
  int64_t signed_bits(int first, int count) const {
    return static_cast<int32_t>(word << (32 - first - count)) >> (32 - count);
  }

  uint8_t target() const { return bits(0, 5); }  // or the register that a store takes
  uint8_t base() const { return bits(5, 5); }
  uint8_t second() const { return bits(16, 5); }
  bool is_wide() const { return bits(31, 1) != 0; }

  bool is_call() const { return is(0xfc000000, 0x94000000); }
  bool is_jump() const { return is(0xfc000000, 0x14000000); }
  bool is_branch_on_flags() const { return is(0xff000000, 0x54000000); }
  bool is_branch_on_zero() const { return is(0x7e000000, 0x34000000); }
  bool is_branch_on_bit() const { return is(0x7e000000, 0x36000000); }
  bool is_branch() const {
    return is_branch_on_flags() || is_branch_on_zero() || is_branch_on_bit();
  }
  bool goes_through_register() const { return is(0xfe000000, 0xd6000000); }
  bool is_indirect_call() const { return goes_through_register() && bits(21, 3) == 1; }
  bool is_return() const { return goes_through_register() && bits(21, 3) == 2; }
  bool is_trap() const { return is(0xffe00000, 0xd4200000) || word >> 16 == 0; }
  bool loads_literal() const { return is(0x3b000000, 0x18000000); }

  // Of a direct call, jump or branch that lies at `address`.
  std::optional<uint64_t> destination(uint64_t address) const {
    if (is_call() || is_jump()) return address + signed_bits(0, 26) * kInstructionBytes;
    if (!is_branch()) return std::nullopt;
    return address + signed_bits(5, is_branch_on_bit() ? 14 : 19) * kInstructionBytes;
  }

  // What adr or adrp makes, if it is one.
  std::optional<uint64_t> address_made(uint64_t address) const {
    if (!is(0x1f000000, 0x10000000)) return std::nullopt;
    const uint64_t distance = signed_bits(5, 19) * 4 + bits(29, 2);
    return is_wide() ? (address & ~uint64_t{0xfff}) + (distance << 12) : address + distance;
  }

  // What add or sub, with or without flags, adds to base().
  std::optional<uint64_t> constant_added() const {
    if (!is(0x1f800000, 0x11000000)) return std::nullopt;
    const uint64_t amount = uint64_t{bits(10, 12)} << 12 * bits(22, 1);
    return bits(30, 1) != 0 ? -amount : amount;
  }

  // A load or store of a general register at base() plus a constant, which leaves base() as it is.
  struct Access {
    bool loads;
    uint8_t bytes;
    uint64_t offset;
  };
  std::optional<Access> plain_access() const {
    const bool is_scaled = is(0x3f000000, 0x39000000);
    if (!is_scaled && !is(0x3f200c00, 0x38000000)) return std::nullopt;
    const uint8_t bytes = 1 << bits(30, 2);
    return Access{
        bits(22, 2) != 0, bytes,
        static_cast<uint64_t>(is_scaled ? int64_t{bits(10, 12)} * bytes : signed_bits(12, 9))};
  }
};

}  // namespace biopsy::aarch64
