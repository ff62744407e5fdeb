#include "arch/registers.h"

#include <cerrno>

namespace biopsy {

Registers Registers::of_kernel(Processor processor, std::string_view bytes) {
  Registers registers{processor};
  for (const uint8_t number : registers.architecture().kernel_order) {
    uint64_t word = 0;
    bytes.remove_prefix(bytes.copy(reinterpret_cast<char*>(&word), sizeof word));
    if (number == Architecture::kCallNumber) {
      registers.system_call = static_cast<int64_t>(word);
    } else {
      registers[number] = word;
    }
  }
  return registers;
}

std::string Registers::for_kernel() const {
  std::string bytes;
  for (const uint8_t number : architecture().kernel_order) {
    const uint64_t word = number == Architecture::kCallNumber ? system_call : words[number];
    bytes.append(reinterpret_cast<const char*>(&word), sizeof word);
  }
  return bytes;
}

std::vector<uint64_t> Registers::values() const {
  std::vector<uint64_t> found;
  for (size_t number = 0; number < architecture().program_counter; ++number) {
    if (number != architecture().stack_pointer) found.push_back(words[number]);
  }
  return found;
}

bool Registers::is_blocked() const {
  // The kernel's own codes for a call that it will make again.
  constexpr uint64_t kFirstRestart = 512, kLastRestart = 516;
  const uint64_t error = -result();
  return is_in_system_call() && (phase == Phase::kRewound || error == EINTR ||
                                 (error >= kFirstRestart && error <= kLastRestart));
}

bool Registers::waits_for_events() const {
  const std::string_view name = name_of_call();
  return name.find("poll") != name.npos || name.find("select") != name.npos ||
         name == "io_uring_enter";
}

}  // namespace biopsy
