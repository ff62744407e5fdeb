// The ways into stub.S, and out of it.

#include <algorithm>
#include <cerrno>

#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"

extern "C" const char biopsy_stub_start[], biopsy_stub_call[], biopsy_stub_resume[],
    biopsy_stub_resumed[], biopsy_stub_system_call[], biopsy_stub_end[], biopsy_entry_start[],
    biopsy_entry_stopped[], biopsy_entry_end[];

namespace biopsy::machine {
namespace {

struct EntryBlock {
  uint64_t rip, rax;  // with which the thread carries on
  std::array<uint64_t, 6> arguments;
  uint64_t function;
  uint64_t routine;  // in the stub; null makes the entry do nothing
  uint64_t process, thread, signal;
  uint64_t resume;
};

Address routine_for(Address stub, Address function) {
  return function ? stub + (biopsy_stub_call - biopsy_stub_start) : stub;
}

}  // namespace

std::string_view stub() {
  return {biopsy_stub_start, static_cast<size_t>(biopsy_stub_end - biopsy_stub_start)};
}

int64_t run_stub_here() {
  return reinterpret_cast<int64_t (*)(int)>(reinterpret_cast<uintptr_t>(biopsy_stub_start))(0);
}

Address system_call_in_stub(Address stub) {
  return stub + (biopsy_stub_system_call - biopsy_stub_start);
}

PreparedCall prepare_stub_call(const Registers& interrupted, uint64_t signal_mask, Address stub,
                               Address function, const std::vector<uint64_t>& arguments) {
  struct ResumeFrame {
    uint64_t signal_mask, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, eflags, rip;
  };
  const Registers r = as_resumed(interrupted, ResumedIn::kSameThread);
  const ResumeFrame frame{signal_mask, r.rax, r.rcx, r.rdx, r.rsi,    r.rdi,
                          r.r8,        r.r9,  r.r10, r.r11, r.eflags, r.rip};
  PreparedCall call = prepare_call(r, routine_for(stub, function), arguments,
                                   stub + (biopsy_stub_resume - biopsy_stub_start));
  call.registers.rax = function.value();
  call.stack += bytes_of(frame);
  call.registers.rsp = place_for_note(r).value() - call.stack.size();
  return call;
}

std::optional<int64_t> result_of_stub_call(const Registers& after_system_call, Address stub) {
  const Address resumed = stub + (biopsy_stub_resumed - biopsy_stub_start);
  const bool entering = static_cast<int64_t>(after_system_call.rax) == -ENOSYS;
  if (after_system_call.program_counter() != resumed || entering) return std::nullopt;
  return after_system_call.r8;
}

std::string_view entry() {
  return {biopsy_entry_start, static_cast<size_t>(biopsy_entry_end - biopsy_entry_start)};
}

size_t bytes_after_entry() {
  return sizeof(EntryBlock);
}

EntryCall prepare_entry_call(const Registers& interrupted, Address place, Address stub,
                             Address function, const std::vector<uint64_t>& arguments,
                             const SignalToSelf& when_done) {
  const Registers resumed = as_resumed(interrupted, ResumedIn::kSameThread);
  EntryBlock block{.rip = resumed.rip,
                   .rax = resumed.rax,
                   .function = function.value(),
                   .process = static_cast<uint64_t>(when_done.process),
                   .thread = static_cast<uint64_t>(when_done.thread),
                   .signal = static_cast<uint64_t>(when_done.signal),
                   .resume = stub.value() + (biopsy_stub_resume - biopsy_stub_start)};
  std::ranges::copy(arguments, block.arguments.begin());
  const std::string idle = std::string(entry()) + bytes_of(block);
  block.routine = routine_for(stub, function).value();
  return {.start = place + 2,
          .end = place + (biopsy_entry_stopped - biopsy_entry_start),
          .armed = std::string(entry()) + bytes_of(block),
          .idle = idle};
}

int64_t result_of_entry_call(const Registers& at_end) {
  return static_cast<int64_t>(at_end.r8);
}

}  // namespace biopsy::machine
