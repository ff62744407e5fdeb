#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/io/descriptor.h"
#include "target/memory/memory.h"

// What /proc says about a process or a thread.
namespace biopsy::proc {

std::string path(int pid, std::string_view name);
std::string descriptor_path(int pid, int descriptor);

// A file of "Key: value" lines, such as /proc/PID/status. One that cannot be read has no keys.
class Fields {
 public:
  explicit Fields(const std::string& file);

  std::string_view text(std::string_view key) const;

  // The first number of the value; "kB" is left to the caller.
  std::optional<uint64_t> number(std::string_view key) const;

  // A set of signals or capabilities, in a status file.
  uint64_t bits(std::string_view key) const;
  uint64_t capabilities(std::string_view set = "CapEff") const { return bits(set); }
  bool has_capability(int number) const { return (capabilities() >> number & 1) != 0; }

 private:
  std::string lines_;
};

inline Fields status(int pid) {
  return Fields(path(pid, "status"));
}

// 0 where the kernel has no Yama.
uint64_t yama_scope(const std::string& proc_folder);

// "1000" makes it the OOM killer's first choice.
void set_oom_score(int pid, std::string_view score);

// The id of the thread that traces it, or 0.
inline int tracer_of(int thread) {
  return static_cast<int>(status(thread).number("TracerPid").value_or(0));
}

// False for a zombie too.
bool is_alive(int pid);

// Whether it blocks any signal, as it does while it is in a handler.
inline bool blocks_signals(int thread) {
  return status(thread).bits("SigBlk") != 0;
}

// False a moment sooner than is_alive(), and for a kernel thread.
bool has_memory(int pid);

// The numbered entries of a folder, in the kernel's order.
std::vector<int> numbered_entries(const std::string& folder);

// The main thread first.
inline std::vector<int> threads(int pid) {
  return numbered_entries(path(pid, "task"));
}

// One of io_uring's, which runs none of the program's code. A stop would fail its request.
bool is_kernel_worker(int pid, int thread);

// Far quicker than a listing. 0 once the process has gone.
size_t thread_count(int pid);

// A duplicate of one of its descriptors, where the kernel allows that.
Descriptor borrow_descriptor(int pid, int descriptor);

// An AT_ value that the kernel gave the program when it started.
std::optional<uint64_t> auxiliary_value(int pid, uint64_t type);

// Of the stat file in `folder`, counting from 0 after the name. Empty if there is none.
std::string stat_field(const std::string& folder, size_t index);

// The number of the one that a thread is blocked or stopped in, or -1.
int64_t system_call_of(int thread);
std::optional<uint64_t> first_argument_of(int thread);  // of that call

// How often a thread has blocked or stopped.
inline uint64_t voluntary_switches(int thread) {
  return status(thread).number("voluntary_ctxt_switches").value_or(0);
}

// In ticks since the boot; empty if there is no such process.
std::string start_time(int pid);

// Changes with an exec too. Empty if the process cannot be read.
std::string identify_program(int pid);

// The same, but a fork has its parent's.
std::string identify_exec(int pid);

// The id that a process or thread has in its own PID namespace.
int innermost_id(int pid);

bool shares_namespace(int pid, std::string_view kind);

// Memory::read_some() for a process of this machine. errno is ESRCH if that has ended.
size_t read_memory(int pid, Address address, std::span<std::byte> into);

// Its /proc/PID/mem, which after an exec leads nowhere.
Descriptor open_memory(int pid);

// In one system call, so that our death cannot leave half an instruction. Writes to code too.
[[nodiscard]] bool write_memory(const Descriptor& memory, Address address, std::string_view bytes);

// Reads some of the first pieces in one call, and returns how many of them it filled.
size_t read_whole_pieces(int pid, std::span<const Memory::Piece> pieces);

}  // namespace biopsy::proc
