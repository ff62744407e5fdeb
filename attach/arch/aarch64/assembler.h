#pragma once

#include <string>

#include "arch/aarch64/instruction.h"
#include "arch/aarch64/registers.h"
#include "attach/arch/bytes.h"

namespace biopsy::aarch64 {

// Appends instructions. A place is an offset in the same code.
class Assembler {
 public:
  explicit Assembler(std::string& code) : code_(code) {}

  size_t here() const { return code_.size(); }
  void put(uint32_t word) { code_ += bytes_of(word); }

  void move(uint32_t to, uint32_t from) { put(0xaa0003e0 | from << 16 | to); }
  void set(uint32_t to, uint64_t value) {
    put(0xd2800000 | (value & 0xffff) << 5 | to);
    for (uint32_t part = 1; part < 4; ++part) {
      const uint32_t bits = value >> 16 * part & 0xffff;
      if (bits != 0) put(0xf2800000 | part << 21 | bits << 5 | to);
    }
  }

  // Here and in loads and stores, a base may be the stack pointer.
  void add(uint32_t to, uint32_t from, int32_t amount) {
    put((amount < 0 ? 0xd1000000 : 0x91000000) | std::abs(amount) << 10 | from << 5 | to);
  }
  void load(uint32_t to, uint32_t base, uint32_t offset = 0) {
    put(0xf9400000 | offset / 8 << 10 | base << 5 | to);
  }
  void load_half(uint32_t to, uint32_t base) { put(0xb9400000 | base << 5 | to); }
  void store(uint32_t from, uint32_t base, uint32_t offset = 0) {
    put(0xf9000000 | offset / 8 << 10 | base << 5 | from);
  }

  void load_from_place(uint32_t to, size_t place) {
    put(0x58000000 | steps_to(place, 19) << 5 | to);
  }
  void set_to_place(uint32_t to, size_t place) { put(0x10000000 | steps_to(place, 19) << 5 | to); }
  void jump(size_t place) { put(0x14000000 | steps_to(place, 26)); }
  void call(size_t place) { put(0x94000000 | steps_to(place, 26)); }
  void jump_if_zero(uint32_t tested, size_t place) {
    put(0xb4000000 | steps_to(place, 19) << 5 | tested);
  }

  void jump_through(uint32_t holder) { put(0xd61f0000 | holder << 5); }
  void call_through(uint32_t holder) { put(0xd63f0000 | holder << 5); }

  // Unlike a jump, it needs no landing pad.
  void return_through(uint32_t holder) { put(0xd65f0000 | holder << 5); }

  // Four words, through x16.
  void jump_far(Address destination, bool has_landing_pad = true) {
    load_from_place(kScratch, here() + 2 * kInstructionBytes);
    has_landing_pad ? jump_through(kScratch) : return_through(kScratch);
    code_ += bytes_of(destination);
  }
  static constexpr size_t kFarJumpBytes = 4 * kInstructionBytes;

 private:
  uint32_t steps_to(size_t place, int bits) const {
    return (place - here()) / kInstructionBytes & ((1U << bits) - 1);
  }

  std::string& code_;
};

}  // namespace biopsy::aarch64
