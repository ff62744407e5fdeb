// Machine code that calls functions.

#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"

namespace biopsy::machine {
namespace {

std::string load_r11(Address address) {
  return "\x49\xbb" + bytes_of(address);
}

// By way of the stack, so that no argument is overwritten before it has been read.
std::string load_arguments(const std::vector<Operand>& arguments) {
  constexpr const char* kPush[] = {"\x57", "\x56", "\x52", "\x51", "\x41\x50", "\x41\x51"};
  constexpr const char* kPop[] = {"\x5f", "\x5e", "\x5a", "\x59", "\x41\x58", "\x41\x59"};
  std::string code;
  for (const Operand& argument : arguments) {
    if (argument.kind == Operand::Kind::kCallers) {
      code += kPush[argument.value];
    } else {  // mov rax, value or [value]; push rax
      const bool is_constant = argument.kind == Operand::Kind::kConstant;
      code += (is_constant ? "\x48\xb8" : "\x48\xa1") + bytes_of(argument.value) + "\x50";
    }
  }
  for (size_t i = arguments.size(); i-- > 0;) code += kPop[i];
  return code;
}

}  // namespace

std::string code_to_jump(Address destination) {
  return load_r11(destination) + "\x41\xff\xe3";  // jmp r11
}

std::string code_to_call(Address function, const std::vector<Operand>& arguments) {
  return load_arguments(arguments) + code_to_jump(function);
}

std::string code_of(const Injector::Routine& routine) {
  std::string code = "\x53";  // push rbx, which aligns the stack
  for (const Injector::Routine::Step& step : routine.steps) {
    code += load_arguments(step.arguments);
    if (step.function.value == 0) {
      code += "\x48\x89\xf8";  // mov rax, rdi
    } else {
      const bool is_indirect = step.function.kind == Operand::Kind::kWordAt;
      code += load_r11(Address(step.function.value));
      code += "\x31\xc0";  // xor eax, eax, for a variadic function
      code += is_indirect ? "\x41\xff\x13" : "\x41\xff\xd3";  // call [r11] or r11
    }
    if (step.result) code += "\x48\xa3" + bytes_of(step.result);  // mov [result], rax
  }
  return code + "\x5b\xc3";  // pop rbx; ret
}

}  // namespace biopsy::machine
