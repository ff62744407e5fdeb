// The ways into stub.S, and out of it.

#include <algorithm>
#include <cerrno>

#include "arch/x86_64/registers.h"
#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"
#include "attach/arch/stub_labels.h"

namespace biopsy::machine {
namespace {

using namespace x86_64;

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

PreparedCall prepare_stub_call(const Registers& interrupted, uint64_t signal_mask, Address stub,
                               Address function, const std::vector<uint64_t>& arguments) {
  struct ResumeFrame {
    uint64_t signal_mask, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11, eflags, rip;
  };
  const Registers r = as_resumed(interrupted, ResumedIn::kSameThread);
  const ResumeFrame frame{signal_mask, r[kRax], r[kRcx], r[kRdx], r[kRsi],   r[kRdi],
                          r[kR8],      r[kR9],  r[kR10], r[kR11], r[kFlags], r[kRip]};
  PreparedCall call = prepare_call(r, routine_for(stub, function), arguments,
                                   stub + (biopsy_stub_resume - biopsy_stub_start));
  call.registers[kRax] = function.value();
  call.stack += bytes_of(frame);
  call.registers[kRsp] = place_for_note(r).value() - call.stack.size();
  return call;
}

std::optional<int64_t> result_of_stub_call(const Registers& after_system_call, Address stub) {
  const Address resumed = stub + (biopsy_stub_resumed - biopsy_stub_start);
  const bool entering = static_cast<int64_t>(after_system_call[kRax]) == -ENOSYS;
  if (after_system_call.program_counter() != resumed || entering) return std::nullopt;
  return after_system_call[kR8];
}

void repeat_end_of_stub_call(Registers& after_system_call, Address /*stub*/) {
  repeat_system_call(after_system_call);
}

bool stub_call_loses_vectors() {
  return false;
}

size_t bytes_after_entry() {
  return sizeof(EntryBlock);
}

EntryCall prepare_entry_call(const Registers& interrupted, Address place, Address stub,
                             Address function, const std::vector<uint64_t>& arguments,
                             const SignalToSelf& when_done) {
  const Registers resumed = as_resumed(interrupted, ResumedIn::kSameThread);
  EntryBlock block{.rip = resumed[kRip],
                   .rax = resumed[kRax],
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
  return static_cast<int64_t>(at_end[kR8]);
}

}  // namespace biopsy::machine
