// Each function gets a jump at its entry, so that a call through a pointer, from the library itself
// or from one that is loaded later is seen too.

#include "attach/allocation_hooks/image.h"

#include <map>

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/bytes.h"
#include "attach/arch/x86_64/allocation_hooks/function_code.h"
#include "attach/arch/x86_64/allocation_hooks/hook_code.h"

extern "C" const char biopsy_native_agent_start[], biopsy_native_agent_end[];

namespace biopsy::agent {
namespace {

// Both are offsets of code that does the real work. `tried` differs for operator new, which gets
// its turn only if that fails, and then with no frame of ours for its exception to pass.
void append_hook(std::string& code, NativeCall call, size_t real, size_t tried) {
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

}  // namespace

Image build_native_image(const AllocationHooks::Plan& plan, const Memory& memory,
                         const std::vector<Mapping>& mappings) {
  Image image{.code = std::string(biopsy_native_agent_start, biopsy_native_agent_end),
              .near = plan.functions.front().entry};
  std::map<Address, size_t> moved;
  for (const AllocationHooks::NativeFunction& function : plan.functions) {
    require_loaded_code(mappings, function.entry);
    const Change change = change_of_entry(memory, function.entry);
    const size_t real = moved[function.entry] = image.code.size();
    image.code += FunctionCode(memory, function.entry, change.original).moved_entry();
    start_hook(image, change, change.original);
    append_hook(image.code, function.call, real,
                function.instead ? moved.at(function.instead) : real);
  }
  if (image.code.size() > kCodeBytes) throw std::logic_error("the agent outgrew its pages");
  return image;
}

}  // namespace biopsy::agent
