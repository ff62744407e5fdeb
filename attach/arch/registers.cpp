// What an Architecture says enough about.

#include <algorithm>

#include "attach/arch/bytes.h"
#include "attach/arch/machine.h"
#include "target/arch/machine.h"

namespace biopsy::machine {
namespace {

const Architecture& own() {
  return architecture_of(kOwnProcessor);
}

}  // namespace

void require_supported() {
#if !defined(__x86_64__) && !defined(__aarch64__)
  throw Error("attaching to a process is supported only on x86-64 and arm64.",
              "Write a dump from inside the process; biopsy reads files on any machine.");
#endif
}

Registers registers_of_frame(uint64_t program_counter, uint64_t stack_pointer,
                             uint64_t frame_pointer) {
  Registers registers;
  registers[own().program_counter] = program_counter;
  registers[own().stack_pointer] = stack_pointer;
  registers[own().frame_pointer] = frame_pointer;
  return registers;
}

void set_program_counter(Registers& registers, Address address) {
  registers[own().program_counter] = address.value();
}

void set_arguments(Registers& registers, Architecture::Numbers places,
                   std::span<const uint64_t> arguments) {
  for (size_t i = 0; i < arguments.size(); ++i) registers[places[i]] = arguments[i];
}

std::optional<SystemCall> system_call_of(const Registers& registers) {
  if (!registers.is_in_system_call()) return std::nullopt;
  SystemCall call{registers.system_call};
  for (size_t i = 0; i < call.arguments.size(); ++i) call.arguments[i] = registers.call_argument(i);
  return call;
}

Address start_of_system_call(const Registers& just_after) {
  return just_after.program_counter() - system_call_instruction().size();
}

Registers general_registers(const RegisterReader& read, int64_t system_call, const Memory& code) {
  Registers registers{.system_call = system_call};
  for (size_t number = 0; number < own().register_names.size(); ++number) {
    const std::string name(own().register_names[number]);
    std::string bytes = read(name);
    if (bytes.empty()) bytes = read(name_in_lldb(name));
    if (bytes.empty() && number < own().thread_pointer) {
      throw Error("the debugger does not show the register " + name + ".");
    }
    registers[number] = word_of(bytes);
  }
  find_system_call(registers, code);
  return registers;
}

bool is_program_counter(std::string_view name) {
  return name == own().register_names[own().program_counter];
}

std::vector<std::pair<std::string, uint64_t>> named_values(const Registers& registers) {
  const Architecture& machine = registers.architecture();
  std::vector<std::pair<std::string, uint64_t>> values;
  const auto add = [&](size_t number) {
    values.emplace_back(machine.register_names[number], registers[number]);
  };
  for (size_t number = 0; number < machine.program_counter; ++number) {
    if (number != machine.stack_pointer) add(number);
  }
  for (const size_t number : {machine.flags, machine.stack_pointer, machine.program_counter}) {
    add(number);
  }
  return values;
}

std::vector<std::pair<std::string, uint64_t>> changed_values(const Registers& present,
                                                             const Registers& wanted) {
  const auto old = named_values(present);
  auto values = named_values(wanted);
  std::erase_if(values, [&](const auto& each) { return std::ranges::count(old, each) > 0; });
  return values;
}

}  // namespace biopsy::machine
