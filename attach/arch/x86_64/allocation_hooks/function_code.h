#pragma once

#include <map>
#include <string>
#include <vector>

#include "target/memory/memory.h"

namespace biopsy::agent {

inline constexpr size_t kJumpBytes = 5;

// The instructions that can be reached from a function's entry without a call.
class FunctionCode {
 public:
  // It looks through the jump to an earlier hook.
  FunctionCode(const Memory& memory, Address entry);

  // Code that runs anywhere and does what calling the function does, without using its first
  // kJumpBytes. It may change r11, as any call may. Throws Unsafe if those cannot be replaced.
  std::string moved_entry() const;

  std::vector<Address> return_addresses() const;

  // Where at least as many bytes of alignment padding, which nothing runs, lie between its
  // instructions. Padding that already starts with `filling` counts.
  std::vector<Address> gaps_for(std::string_view filling) const;

 private:
  struct Instruction {
    enum class Kind : uint8_t {
      kPlain,
      kPadding,
      kCall,
      kBranch,
      kJump,
      kReturn,
      kRelative,
      kUnmovable
    };
    Kind kind = Kind::kPlain;
    size_t length = 0;
    Address destination;    // of a direct branch or jump
    uint8_t condition = 0;  // of a branch
    bool falls_through = true;
  };

  std::optional<Instruction> decode(size_t offset) const;
  std::string with_absolute_operand(size_t offset) const;
  bool is_padding(size_t from, size_t to) const;
  [[noreturn]] void refuse(std::string_view reason) const;

  Address entry_;
  std::string bytes_;
  std::map<size_t, Instruction> reached_;
  bool is_understood_ = true;
};

}  // namespace biopsy::agent
