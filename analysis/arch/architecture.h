#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace biopsy {

enum class Processor : uint8_t { kX86_64, kAarch64 };

// That of every live process. A core may be of another.
#if defined(__aarch64__)
inline constexpr Processor kOwnProcessor = Processor::kAarch64;
#else
inline constexpr Processor kOwnProcessor = Processor::kX86_64;
#endif

// A processor's conventions. Registers have DWARF's numbers up to the program counter, and numbers
// of our own after it.
struct Architecture {
  using Numbers = std::span<const uint8_t>;

  struct SystemCall {
    int64_t number;
    std::string_view name;
  };

  // In `kernel_order`, the place of the system call's number.
  static constexpr uint8_t kCallNumber = UINT8_MAX;

  std::string_view name;
  std::span<const std::string_view> register_names;  // as gdb has them
  size_t stack_pointer;
  size_t frame_pointer;
  size_t program_counter;
  size_t flags;
  size_t thread_pointer;
  size_t result;
  std::optional<size_t> link;  // where a call leaves its return address, if not on the stack

  Numbers kernel_order;  // as ptrace and cores have them
  Numbers preserved;     // by a function, for its caller
  Numbers call_arguments;
  Numbers system_call_arguments;

  // Below the stack pointer, a function may use so much without moving it.
  uint64_t red_zone_bytes;

  // A pthread_t lies up to so far below the thread pointer. Thread-local variables lie on the
  // other side of that from the C library's record.
  uint64_t most_record_bytes;

  std::span<const SystemCall> system_calls;  // those that biopsy tells apart

  // Empty for any other.
  std::string_view name_of_call(int64_t number) const;
};

namespace x86_64 {
extern const Architecture kArchitecture;
}
namespace aarch64 {
extern const Architecture kArchitecture;
}

inline const Architecture& architecture_of(Processor processor) {
  return processor == Processor::kAarch64 ? aarch64::kArchitecture : x86_64::kArchitecture;
}

std::optional<Processor> processor_of_elf(uint16_t machine);

}  // namespace biopsy
