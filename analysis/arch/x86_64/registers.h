#pragma once

#include <elf.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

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
  // In poll, select, epoll_wait, io_uring_enter or their kin, which no allocator calls.
  bool waits_for_events() const {
    constexpr uint64_t kCalls[] = {7, 23, 232, 270, 271, 281, 426, 441};
    return std::ranges::count(kCalls, orig_rax) > 0;
  }
  Address thread_pointer() const { return Address(fs_base); }
  uint64_t first_argument() const { return rdi; }

  // Those in which a program may keep a pointer.
  std::array<uint64_t, 15> values() const {
    return {rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15};
  }
};

namespace arch {

inline constexpr std::string_view kName = "x86-64";
inline constexpr uint16_t kElfMachine = EM_X86_64;

// Below the stack pointer, a function may use so much without moving it.
inline constexpr uint64_t kRedZoneBytes = 128;

// Offsets in a core's elf_prstatus and elf_prpsinfo.
inline constexpr size_t kThreadIdInCore = 32, kRegistersInCore = 112, kProcessIdInCore = 24;

}  // namespace arch

}  // namespace biopsy
