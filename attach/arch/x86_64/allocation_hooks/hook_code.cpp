#include "attach/arch/x86_64/allocation_hooks/hook_code.h"

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/bytes.h"
#include "attach/arch/hooks.h"
#include "attach/arch/x86_64/allocation_hooks/function_code.h"

namespace biopsy::agent {

void refer(std::string& code, std::string_view opcode, size_t offset) {
  code += opcode;
  code += bytes_of(static_cast<int32_t>(offset - (code.size() + sizeof(int32_t))));
}

// It changes no register.
std::string far_jump(Address destination) {
  return std::string("\xff\x25\0\0\0\0", 6) + bytes_of(destination);  // jmp [rip]
}

std::optional<std::string> near_jump(Address from, Address to) {
  const auto distance = static_cast<int64_t>(to - (from + kJumpBytes));
  if (distance != static_cast<int32_t>(distance)) return std::nullopt;
  return "\xe9" + bytes_of(static_cast<int32_t>(distance));
}

uint64_t reach_of_near_jump() {
  return INT32_MAX;
}

Change change_of_entry(const Memory& memory, Address entry) {
  const std::string found = memory.read_bytes(entry, kJumpBytes);
  const Address destination = entry + kJumpBytes + int64_t{memory.read<int32_t>(entry + 1)};
  const auto replaced =
      found[0] == '\xe9' ? replaced_by_hook_at(memory, destination) : std::nullopt;
  return {entry, found, {}, replaced.value_or(found).substr(0, kJumpBytes), true};
}

std::string moved_entry(const Memory& memory, Address entry) {
  return FunctionCode(memory, entry).moved_entry();
}

std::string undo_start(const Memory& /*memory*/, Address /*entry*/) {
  return {};
}

std::vector<Address> return_addresses_in(const Memory& memory, Address entry) {
  return FunctionCode(memory, entry).return_addresses();
}

void append_native_hook(std::string& code, NativeCall call, size_t real, size_t tried) {
  static_assert(offsetof(AgentState, shared) == 0 && sizeof call == sizeof(uint32_t));
  refer(code, "\x48\x8b\x05", kCodeBytes);  // mov rax, [state]
  code += "\x48\x85\xc0";                   // test rax, rax
  refer(code, "\x0f\x84", real);            // jz

  code += "\x55\x41\x51\x41\x50\x51\x52\x56\x57";  // push rbp, r9, r8, rcx, rdx, rsi, rdi
  code += "\x48\x89\xe7";                          // mov rdi, rsp
  refer(code, "\x48\x8d\x35", kCodeBytes);         // lea rsi, [state]
  code += "\xba" + bytes_of(call);                 // mov edx
  refer(code, "\x48\x8d\x0d", tried);              // lea rcx
  refer(code, "\xe8", 0);                          // call intercepted
  code += "\x5f\x5e\x5a\x48\x83\xc4\x20";          // pop rdi, rsi, rdx; add rsp, 32
  if (tried != real) {
    code += "\x48\x85\xc0";         // test rax, rax
    refer(code, "\x0f\x84", real);  // jz
  }
  code += "\xc3";
}

}  // namespace biopsy::agent
