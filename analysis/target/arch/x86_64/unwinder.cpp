#include "target/unwind/unwinder.h"

#include <fmt/core.h>

#include <cstring>
#include <unordered_map>

#include "base/numbers.h"
#include "base/text.h"
#include "target/arch/x86_64/unwind_rule.h"

namespace biopsy {
namespace {

// To learn the rule of an instruction, libunwind steps once over made-up values that tell where
// they came from: bits 56 up name a register, bit 55 marks a load, and the rest is an offset.
constexpr uint64_t kFirstTag = 0x40;
constexpr uint64_t kLoaded = uint64_t{1} << 55;
constexpr uint64_t kZeroOffset = uint64_t{1} << 40;

uint64_t tagged(size_t number) {
  return (kFirstTag + number) << 56 | kZeroOffset;
}

std::optional<Recovery> untag(uint64_t value) {
  const uint64_t base = (value >> 56) - kFirstTag;
  if (base >= kDwarfRip) return std::nullopt;
  return Recovery{base, (value & ~kLoaded) - tagged(base), (value & kLoaded) != 0};
}

class TaggedStack : public Memory {
 public:
  size_t read_some(Address address, std::span<std::byte> into) const override {
    const auto source = untag(address.value());
    if (!source || into.size() != sizeof(uint64_t)) return 0;
    followed_a_load_ = followed_a_load_ || source->loaded;
    const uint64_t value = address.value() | kLoaded;
    std::memcpy(into.data(), &value, sizeof value);
    return sizeof value;
  }

  bool followed_a_load() const { return followed_a_load_; }

 private:
  mutable bool followed_a_load_ = false;
};

Rule learn_rule(const LibunwindStepper& stepper, Address instruction) {
  DwarfRegisters callee;
  for (size_t number = 0; number < kDwarfRip; ++number) callee[number] = tagged(number);
  callee[kDwarfRip] = instruction.value();
  const TaggedStack stack;
  const auto caller = stepper.step(callee, stack);
  if (!caller) return {};
  if ((*caller)[kDwarfRip] == 0) return {Rule::Kind::kOutermost};

  Rule rule;
  for (size_t number = 0; number <= kDwarfRip; ++number) {
    rule.registers[number] = untag((*caller)[number]);
  }
  const bool simple =
      !stack.followed_a_load() && rule.registers[kDwarfRsp] && rule.registers[kDwarfRip];
  rule.kind = simple ? Rule::Kind::kSimple : Rule::Kind::kIndirect;
  return rule;
}

// LLD describes no frames for the stubs through which a module calls into a library. Each is
// aligned, and jumps through a table, perhaps after a landing pad.
bool is_in_library_stub(const Memory& code, Address instruction) {
  constexpr std::string_view kLandingPad = "\xf3\x0f\x1e\xfa";
  const uint64_t offset = instruction.value() % 8;
  const CopiedMemory stub(code, instruction - offset, 8);
  std::string_view bytes = stub.bytes();
  const bool has_pad = bytes.starts_with(kLandingPad);
  if (has_pad) bytes.remove_prefix(kLandingPad.size());
  return bytes.starts_with("\xff\x25") &&
         (offset == 0 || (has_pad && offset == kLandingPad.size()));
}

// Nothing but the return address has been pushed.
Rule rule_at_entry() {
  Rule rule{Rule::Kind::kSimple};
  for (size_t number = 0; number < kDwarfRip; ++number) rule.registers[number] = Recovery{number};
  rule.registers[kDwarfRsp] = Recovery{kDwarfRsp, sizeof(uint64_t)};
  rule.registers[kDwarfRip] = Recovery{kDwarfRsp, 0, true};
  return rule;
}

std::optional<DwarfRegisters> apply(const Rule& rule, const DwarfRegisters& callee,
                                    const Memory& stack) {
  DwarfRegisters caller{};
  for (size_t number = 0; number < caller.size(); ++number) {
    const std::optional<Recovery>& recovery = rule.registers[number];
    if (!recovery) continue;
    std::optional<uint64_t> value = callee[recovery->base] + recovery->offset;
    if (recovery->loaded) value = stack.try_read<uint64_t>(Address(*value));
    if (!value && (number == kDwarfRip || number == kDwarfRsp)) return std::nullopt;
    caller[number] = value.value_or(0);
  }
  return caller;
}

FrameShape shape_of(const Rule& rule) {
  using Kind = FrameShape::Kind;
  if (rule.kind == Rule::Kind::kOutermost) return {Kind::kOutermost};
  if (rule.kind != Rule::Kind::kSimple || rule.is_signal_frame()) return {};
  const Recovery& stack = *rule.registers[kDwarfRsp];
  if (stack.loaded || stack.offset > INT32_MAX) return {};
  if (stack.base != kDwarfRsp && stack.base != kDwarfRbp) return {};
  FrameShape shape{stack.base == kDwarfRsp ? Kind::kFromStackPointer : Kind::kFromFramePointer,
                   static_cast<uint32_t>(stack.offset)};
  for (size_t number = 0; number <= kDwarfRip; ++number) {
    const std::optional<Recovery>& recovery = rule.registers[number];
    if (number == kDwarfRsp || (!recovery && number != kDwarfRbp)) continue;
    if (!recovery) return {};
    if (!recovery->loaded && recovery->base == number && recovery->offset == 0) continue;
    const uint64_t depth = stack.offset - recovery->offset;
    if (!recovery->loaded || recovery->base != stack.base || depth > INT32_MAX) return {};
    if (number != kDwarfRip) {
      shape.saved[number] = static_cast<uint32_t>(depth);
    } else if (depth != sizeof(uint64_t)) {
      return {};
    }
  }
  return shape;
}

DwarfRegisters in_dwarf_order(const Registers& r) {
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

class CachingUnwinder : public Unwinder {
 public:
  CachingUnwinder(const Memory& code, const Modules& modules)
      : code_(code), modules_(modules), stepper_(code, modules) {}

  Backtrace unwind(const StackTop& top, const Memory& stack, Address stack_end) override {
    Backtrace trace;
    trace.error = walk(top, stack, stack_end, trace.instructions);
    return trace;
  }

  FrameShape shape_at(Address instruction) override { return shape_of(rule_at(instruction, true)); }

 private:
  // Returns why it stopped early, if it did.
  std::string walk(const StackTop& top, const Memory& stack, Address stack_end,
                   std::vector<Address>& instructions) {
    DwarfRegisters registers = in_dwarf_order(top.registers);
    bool after_call = top.after_call;
    while (instructions.size() < kMostFrames) {
      if (after_call) --registers[kDwarfRip];
      const Address instruction(registers[kDwarfRip]);
      const Rule& rule =
          top.at_entry && instructions.empty() ? at_entry_ : rule_at(instruction, after_call);
      if (rule.kind == Rule::Kind::kUnknown) return explain_unknown(instruction, instructions);
      instructions.push_back(instruction);
      if (rule.kind == Rule::Kind::kOutermost) return {};

      const auto caller = rule.kind == Rule::Kind::kSimple ? apply(rule, registers, stack)
                                                           : stepper_.step(registers, stack);
      if (!caller) return "the rest of the stack lies outside what was read";
      if (Address((*caller)[kDwarfRsp]) >= stack_end) return {};
      if ((*caller)[kDwarfRip] == 0) return "the stack is damaged: a return address is null";
      after_call = !rule.is_signal_frame();
      if (after_call && (*caller)[kDwarfRsp] <= registers[kDwarfRsp]) {
        return "the stack is damaged: a frame lies below the one that it called";
      }
      registers = *caller;
    }
    return fmt::format("the stack is deeper than {}", format_count(kMostFrames, "frame"));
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

  Rule rule_without_table(const Module& module, Address instruction, bool after_call) const {
    const CachedMemory code(code_);
    const Address next = instruction + (after_call ? 1 : 0);
    const Rule rule = rule_from_code(code, next, after_call);
    if (rule.kind != Rule::Kind::kUnknown || module.file() == nullptr) return rule;
    const auto* function = module.file()->function_at(instruction - module.loaded_at(0));
    // A part that the compiler split off, as "main.cold", starts inside another's frame.
    if (function == nullptr || function->name.find('.') != std::string_view::npos) return rule;
    return rule_from_start(code, module.loaded_at(function->address), next);
  }

  const Rule& rule_at(Address instruction, bool after_call) {
    const auto known = rules_.find(instruction);
    if (known != rules_.end()) return known->second;
    Rule rule = learn_rule(stepper_, instruction);
    const Module* module = rule.kind == Rule::Kind::kUnknown ? modules_.at(instruction) : nullptr;
    if (module != nullptr && module->segment_at(instruction)->executable) {
      rule = !after_call && is_in_library_stub(code_, instruction)
                 ? rule_at_entry()
                 : rule_without_table(*module, instruction, after_call);
    }
    return rules_.emplace(instruction, rule).first->second;
  }

  const Memory& code_;
  const Modules& modules_;
  LibunwindStepper stepper_;
  Rule at_entry_ = rule_at_entry();
  std::unordered_map<Address, Rule> rules_;
};

}  // namespace

std::unique_ptr<Unwinder> make_unwinder(const Memory& code, const Modules& modules) {
  return std::make_unique<CachingUnwinder>(code, modules);
}

}  // namespace biopsy
