#pragma once

#include <cstdint>

namespace biopsy::agent {

inline constexpr uint64_t kLargestPage = 64 << 10;

// xpaclri, which does nothing on a processor without pointer authentication.
inline uint64_t without_signature(uint64_t return_address) {
  register uint64_t x30 asm("x30") = return_address;
  asm("hint 7" : "+r"(x30));
  return x30;
}

inline int64_t system_call(int64_t number, uint64_t a, const void* b, uint64_t c = 0,
                           const void* d = nullptr, uint64_t e = 0) {
  register int64_t x8 asm("x8") = number;
  register uint64_t x0 asm("x0") = a;
  register const void* x1 asm("x1") = b;
  register uint64_t x2 asm("x2") = c;
  register const void* x3 asm("x3") = d;
  register uint64_t x4 asm("x4") = e;
  register uint64_t x5 asm("x5") = 0;
  // The kernel changes x8 to restart a sleep.
  asm volatile("svc 0"
               : "+r"(x0), "+r"(x8)
               : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return static_cast<int64_t>(x0);
}

inline uint64_t thread_local_word(int64_t offset) {
  return *reinterpret_cast<const uint64_t*>(static_cast<char*>(__builtin_thread_pointer()) +
                                            offset);
}

}  // namespace biopsy::agent
