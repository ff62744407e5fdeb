#pragma once

#include <cstdint>

namespace biopsy::agent {

inline constexpr uint64_t kLargestPage = 4096;

inline uint64_t without_signature(uint64_t return_address) {
  return return_address;
}

#if defined(__x86_64__)
inline int64_t system_call(int64_t number, uint64_t a, const void* b, uint64_t c = 0,
                           const void* d = nullptr, uint64_t e = 0) {
  register const void* r10 asm("r10") = d;
  register uint64_t r8 asm("r8") = e;
  register uint64_t r9 asm("r9") = 0;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

inline uint64_t thread_local_word(int64_t offset) {
  uint64_t word = 0;
  asm("mov %%fs:(%1), %0" : "=r"(word) : "r"(offset));
  return word;
}
#endif

}  // namespace biopsy::agent
