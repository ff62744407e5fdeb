#include "target/unwind/unwinder.h"

#include <fmt/core.h>

#include <bit>
#include <unordered_map>

#include "base/numbers.h"
#include "base/text.h"
#include "target/arch/machine.h"

namespace biopsy {
namespace {

// False where the stack cannot be read.
bool apply(const Rule& rule, const Architecture& machine, const Memory& stack,
           DwarfRegisters& registers) {
  const DwarfRegisters callee = registers;
  for (size_t number = 0; number <= machine.program_counter; ++number) {
    const std::optional<Recovery>& recovery = rule.registers[number];
    registers[number] = recovery ? callee[recovery->base] + recovery->offset : 0;
    if (!recovery || !recovery->loaded) continue;
    const auto value = stack.try_read<uint64_t>(Address(registers[number]));
    if (!value && (number == machine.program_counter || number == machine.stack_pointer)) {
      return false;
    }
    registers[number] = value.value_or(0);
  }
  return true;
}

FrameShape shape_of(const Rule& rule, const Architecture& machine) {
  using Kind = FrameShape::Kind;
  if (rule.kind == Rule::Kind::kOutermost) return {Kind::kOutermost};
  if (rule.kind != Rule::Kind::kSimple || rule.is_signal_frame) return {};
  const Recovery& stack = *rule.registers[machine.stack_pointer];
  if (stack.loaded || stack.offset > INT32_MAX) return {};
  if (stack.base != machine.stack_pointer && stack.base != machine.frame_pointer) return {};
  FrameShape shape{
      stack.base == machine.stack_pointer ? Kind::kFromStackPointer : Kind::kFromFramePointer,
      static_cast<uint32_t>(stack.offset), rule.saves_vectors};
  for (size_t number = 0; number <= machine.program_counter; ++number) {
    const std::optional<Recovery>& recovery = rule.registers[number];
    if (number == machine.stack_pointer || (!recovery && number != machine.frame_pointer)) continue;
    if (!recovery) return {};
    if (*recovery == Recovery{number}) continue;
    const uint64_t depth = stack.offset - recovery->offset;
    if (!recovery->loaded || recovery->base != stack.base || depth > INT32_MAX) return {};
    shape.saved[number] = static_cast<uint32_t>(depth);
  }
  return shape;
}

// Pointer authentication signs a return address in the bits above those of any address.
uint64_t bits_of_addresses(const Modules& modules) {
  constexpr uint64_t kLeast = uint64_t{1} << 39, kMost = uint64_t{1} << 52;
  if (!architecture_of(modules.processor()).link || modules.mappings().empty()) return UINT64_MAX;
  return std::bit_ceil(std::clamp(modules.mappings().back().end.value(), kLeast, kMost)) - 1;
}

class CachingUnwinder : public Unwinder {
 public:
  CachingUnwinder(const Memory& code, const Modules& modules) : code_(code), modules_(modules) {
    if (modules.processor() == Processor::kX86_64) {
      tables_ = x86_64::read_tables_with_libunwind(code, modules);
    }
    if (!tables_) tables_ = read_tables_with_libdw(code, modules.processor());
  }

  Backtrace unwind(const StackTop& top, const Memory& stack, Address stack_end) override {
    Backtrace trace;
    trace.error = walk(top, stack, stack_end, trace);
    return trace;
  }

  FrameShape shape_at(Address instruction) override {
    return shape_of(rule_at(instruction, true), machine_);
  }

 private:
  // Returns why it stopped early, if it did.
  std::string walk(const StackTop& top, const Memory& stack, Address stack_end, Backtrace& trace) {
    std::vector<Address>& instructions = trace.instructions;
    DwarfRegisters registers;
    std::copy_n(top.registers.words.begin(), registers.size(), registers.begin());
    uint64_t& program_counter = registers[machine_.program_counter];
    for (bool after_call = top.after_call; instructions.size() < kMostFrames;) {
      if (after_call) --program_counter;
      const Address instruction(program_counter);
      const Address callees_stack(registers[machine_.stack_pointer]);
      const Rule& rule =
          top.at_entry && instructions.empty() ? at_entry_ : rule_at(instruction, after_call);
      if (rule.kind == Rule::Kind::kUnknown) return explain_unknown(instruction, instructions);
      instructions.push_back(instruction);
      if (rule.kind == Rule::Kind::kOutermost) return {};
      if (!step(rule, stack, registers)) return "the rest of the stack lies outside what was read";

      program_counter &= address_bits_;
      const Address callers_stack(registers[machine_.stack_pointer]);
      const bool lacks_link = program_counter == 0 && instructions.size() == 1 && machine_.link &&
                              !rule.registers[machine_.program_counter]->loaded;
      if (lacks_link) program_counter = find_link(instruction, stack, callers_stack).value();
      if (callers_stack >= stack_end) return {};
      if (program_counter == 0) {
        if (callers_stack + kMostBytesUnderFirstFrame >= stack_end) return {};
        if (lacks_link)
          return "the innermost function has its return address in a register that is not known";
        trace.last_stack_pointer = callers_stack;
        return "the stack is damaged: a return address is null";
      }
      // Where a call does not move the stack, a function that has made none may have no frame.
      const uint64_t least_frame = machine_.link && !after_call ? 0 : 1;
      after_call = !rule.is_signal_frame;
      if (after_call && callers_stack < callees_stack + least_frame) {
        return "the stack is damaged: a frame lies below the one that it called";
      }
    }
    return fmt::format("the stack is deeper than {}", format_count(kMostFrames, "frame"));
  }

  // The kernel shows no link register of a blocked thread. Its caller's frame starts with a record
  // of who called that, and the code and the unwind table must both agree with the record.
  Address find_link(Address instruction, const Memory& stack, Address callers_stack) {
    const Recovery in_record{machine_.stack_pointer, sizeof(Address), true};
    const auto outer = stack.try_read<uint64_t>(callers_stack + in_record.offset);
    const Module* module = modules_.at(instruction);
    if (!outer || module == nullptr) return {};
    const Address link =
        aarch64::find_call_between(code_, *module, Address(*outer & address_bits_), instruction);
    const bool agrees =
        link && rule_at(link - 1, true).registers[machine_.program_counter] == in_record;
    return agrees ? link : Address();
  }

  bool step(const Rule& rule, const Memory& stack, DwarfRegisters& registers) {
    if (rule.kind == Rule::Kind::kSimple) return apply(rule, machine_, stack, registers);
    const auto caller = tables_->step(registers, stack);
    if (caller) registers = *caller;
    return caller.has_value();
  }

  std::string explain_unknown(Address instruction, std::vector<Address>& instructions) const {
    const Mapping* mapping = find_mapping(modules_.mappings(), instruction);
    if (mapping == nullptr || !mapping->executable) {
      return "a return address points at no code that was loaded; the stack may be damaged";
    }
    instructions.push_back(instruction);
    return fmt::format("{} has no unwind information for this frame",
                       mapping->path.empty() ? "generated code" : base_name(mapping->path));
  }

  const Rule& rule_at(Address instruction, bool after_call) {
    const auto known = rules_.find(instruction);
    if (known != rules_.end()) return known->second;
    return rules_.emplace(instruction, find_rule(instruction, after_call)).first->second;
  }

  Rule find_rule(Address instruction, bool after_call) {
    const Module* module = modules_.at(instruction);
    if (module == nullptr) return {};
    // Some kernels describe the way back from a handler, but only by its frame pointer.
    if (modules_.processor() == Processor::kAarch64) {
      const Rule rule = aarch64::rule_without_table(code_, instruction, after_call);
      if (rule.is_signal_frame) return rule;
      const Rule described = tables_->rule_at(*module, instruction);
      return described.kind != Rule::Kind::kUnknown ? described : rule;
    }
    const Rule rule = tables_->rule_at(*module, instruction);
    if (rule.kind != Rule::Kind::kUnknown || !module->segment_at(instruction)->executable)
      return rule;
    return x86_64::rule_without_table(CachedMemory(code_), *module, instruction, after_call);
  }

  const Memory& code_;
  const Modules& modules_;
  const Architecture& machine_ = architecture_of(modules_.processor());
  uint64_t address_bits_ = bits_of_addresses(modules_);
  std::unique_ptr<UnwindTables> tables_;
  Rule at_entry_ = rule_at_entry(machine_);
  std::unordered_map<Address, Rule> rules_;
};

}  // namespace

Rule rule_at_entry(const Architecture& architecture) {
  const size_t stack = architecture.stack_pointer;
  Rule rule{Rule::Kind::kSimple};
  for (size_t number = 0; number < architecture.program_counter; ++number) {
    rule.registers[number] = Recovery{number};
  }
  if (!architecture.link) rule.registers[stack] = Recovery{stack, sizeof(uint64_t)};
  rule.registers[architecture.program_counter] =
      architecture.link ? Recovery{*architecture.link} : Recovery{stack, 0, true};
  return rule;
}

std::unique_ptr<Unwinder> make_unwinder(const Memory& code, const Modules& modules) {
  return std::make_unique<CachingUnwinder>(code, modules);
}

}  // namespace biopsy
