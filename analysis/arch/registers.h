#pragma once

#include <array>
#include <string>
#include <vector>

#include "arch/architecture.h"
#include "base/address.h"

namespace biopsy {

// The general registers of a thread, on either processor.
struct Registers {
  // Where a thread is in its system call. x86-64 shows every call as kInside. arm64 stops a thread
  // only after it has left the call, so there the code around the program counter tells.
  enum class Phase : uint8_t {
    kInside,
    kRewound,   // it was blocked, and will make the call again
    kReturned,  // the result has replaced the first argument
  };

  Processor processor = kOwnProcessor;
  Phase phase = Phase::kInside;
  int64_t system_call = -1;
  std::array<uint64_t, 35> words{};

  static Registers of_kernel(Processor processor, std::string_view bytes);
  std::string for_kernel() const;

  const Architecture& architecture() const { return architecture_of(processor); }
  uint64_t& operator[](size_t number) { return words[number]; }
  uint64_t operator[](size_t number) const { return words[number]; }

  Address program_counter() const { return Address(words[architecture().program_counter]); }
  Address stack_pointer() const { return Address(words[architecture().stack_pointer]); }
  Address thread_pointer() const { return Address(words[architecture().thread_pointer]); }
  uint64_t result() const { return words[architecture().result]; }

  // The lowest address at which the thread may keep something of its own.
  Address start_of_live_stack() const { return stack_pointer() - architecture().red_zone_bytes; }

  bool has_pthread(Address pthread) const {
    return pthread && thread_pointer() - pthread <= architecture().most_record_bytes;
  }

  // Those in which a program may keep a pointer.
  std::vector<uint64_t> values() const;

  bool is_in_system_call() const { return system_call >= 0; }
  std::string_view name_of_call() const { return architecture().name_of_call(system_call); }
  uint64_t call_argument(size_t index) const {
    return words[architecture().system_call_arguments[index]];
  }

  // Whether a stop cut its system call short, and did not merely find it ending.
  bool is_blocked() const;

  // In poll, select, epoll_wait, io_uring_enter or their kin, which no allocator calls.
  bool waits_for_events() const;
};

}  // namespace biopsy
