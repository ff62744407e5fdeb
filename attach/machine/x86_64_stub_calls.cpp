// The ways into x86_64_stub.S, and out of it.

#include <cerrno>

#include "attach/bytes.h"
#include "attach/machine.h"

extern "C" const char biopsy_stub_start[], biopsy_stub_call[], biopsy_stub_resume[],
    biopsy_stub_resumed[], biopsy_stub_system_call[], biopsy_stub_end[];

namespace biopsy::machine {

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
  PreparedCall call =
      prepare_call(r, function ? stub + (biopsy_stub_call - biopsy_stub_start) : stub, arguments,
                   stub + (biopsy_stub_resume - biopsy_stub_start));
  call.registers.rax = function.value();
  call.stack += bytes_of(frame);
  call.registers.rsp = start_of_live_stack(r).value() - call.stack.size();
  return call;
}

std::optional<int64_t> result_of_stub_call(const Registers& after_system_call, Address stub) {
  const Address resumed = stub + (biopsy_stub_resumed - biopsy_stub_start);
  const bool entering = static_cast<int64_t>(after_system_call.rax) == -ENOSYS;
  if (after_system_call.program_counter() != resumed || entering) return std::nullopt;
  return after_system_call.r8;
}

}  // namespace biopsy::machine
