#pragma once

#include <cstdint>

#include "base/address.h"

namespace biopsy {

// The general registers of an x86-64 thread, laid out as ptrace and core files have them.
struct Registers {
  uint64_t r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
  uint64_t orig_rax;  // the system call that the thread is in, or -1
  uint64_t rip, cs, eflags, rsp, ss, fs_base, gs_base, ds, es, fs, gs;

  Address program_counter() const { return Address(rip); }
  Address stack_pointer() const { return Address(rsp); }
  bool is_in_system_call() const { return static_cast<int64_t>(orig_rax) >= 0; }
  Address thread_pointer() const { return Address(fs_base); }
};

}  // namespace biopsy
