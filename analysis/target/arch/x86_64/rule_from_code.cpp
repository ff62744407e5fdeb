#include <Zydis/Zydis.h>

#include <algorithm>
#include <map>
#include <unordered_set>

#include "arch/x86_64/registers.h"
#include "target/arch/machine.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::x86_64 {
namespace {

constexpr size_t kMostInstructions = 4096;
constexpr uint64_t kWord = 8;
constexpr std::array<size_t, 9> kScratch{0, 1, 2, 4, 5, 8, 9, 10, 11};

using Value = std::optional<Recovery>;

std::optional<size_t> dwarf_number(ZydisRegister part) {
  constexpr std::array<size_t, 8> kFirstEight{0, 2, 1, 3, kRsp, kRbp, 4, 5};
  const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
  if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15) return std::nullopt;
  const size_t index = whole - ZYDIS_REGISTER_RAX;
  return index < kFirstEight.size() ? kFirstEight[index] : index;
}

Value plus(const Value& value, int64_t amount) {
  if (!value || value->loaded) return std::nullopt;
  return Recovery{value->base, value->offset + amount};
}

struct Instruction {
  ZydisDecodedInstruction info;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

  std::optional<size_t> whole_register(size_t index) const {
    const ZydisDecodedOperand& operand = operands[index];
    if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER || operand.size != 64) return std::nullopt;
    return dwarf_number(operand.reg.value);
  }
  bool has_number(size_t index) const {
    return operands[index].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
  }
};

// One way through the code, with each value in terms of the registers at its start.
struct Path {
  Address at;
  std::array<Value, kRip> registers;
  std::map<Recovery, Value> pushed;
  Value stack_at_call;

  Value& stack() { return registers[kRsp]; }

  Value address_of(const ZydisDecodedOperand& operand) const {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.index != ZYDIS_REGISTER_NONE) {
      return std::nullopt;
    }
    const auto base = dwarf_number(operand.mem.base);
    return base ? plus(registers[*base], operand.mem.disp.value) : std::nullopt;
  }

  Value load(const Value& address) const {
    if (!address || address->loaded) return std::nullopt;
    const auto found = pushed.find(*address);
    return found != pushed.end() ? found->second : Recovery{address->base, address->offset, true};
  }

  Value pop() {
    const Value top = load(stack());
    stack() = plus(stack(), kWord);
    return top;
  }

  // False for an instruction of which only the registers that it spoils matter.
  bool move(const Instruction& instruction) {
    const auto to = instruction.whole_register(0);
    const auto from = instruction.whole_register(1);
    const ZydisDecodedOperand& source = instruction.operands[1];
    const ZydisMnemonic mnemonic = instruction.info.mnemonic;
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
      const Value value = to ? registers[*to] : std::nullopt;
      stack() = plus(stack(), -static_cast<int64_t>(kWord));
      if (const Value slot = stack()) pushed[*slot] = value;
    } else if (mnemonic == ZYDIS_MNEMONIC_LEAVE) {
      stack() = registers[kRbp];
      registers[kRbp] = pop();
    } else if (to && mnemonic == ZYDIS_MNEMONIC_POP) {
      registers[*to] = pop();
    } else if (to && mnemonic == ZYDIS_MNEMONIC_MOV) {
      registers[*to] = from ? registers[*from] : load(address_of(source));
    } else if (to && mnemonic == ZYDIS_MNEMONIC_LEA) {
      registers[*to] = address_of(source);
    } else if (to && instruction.has_number(1) &&
               (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB)) {
      const int64_t amount = source.imm.value.s;
      registers[*to] = plus(registers[*to], mnemonic == ZYDIS_MNEMONIC_ADD ? amount : -amount);
    } else {
      return false;
    }
    return true;
  }

  void spoil(const Instruction& instruction) {
    for (const auto& operand : std::span(instruction.operands, instruction.info.operand_count)) {
      const bool writes = (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
      if (!writes || operand.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
      if (const auto number = dwarf_number(operand.reg.value)) registers[*number].reset();
    }
  }

  // A call that never returns is followed by another function. The stack is aligned at a call, and
  // one word off that at a function's start and end, which gives such a path away.
  bool has_left_its_function(uint64_t misalignment) const {
    const Value& now = registers[kRsp];
    return now && stack_at_call && stack_at_call->base == now->base &&
           (now->offset - stack_at_call->offset) % (2 * kWord) != misalignment;
  }
};

class Follower {
 public:
  // With a `goal`, the rule is of that instruction, and the start is that of its function.
  explicit Follower(const Memory& code, Address goal = {}) : code_(code), goal_(goal) {
    ZydisDecoderInit(&decoder_, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  }

  Rule follow(Address start, bool after_call) {
    Path first{start};
    for (size_t number = 0; number < kRip; ++number) first.registers[number] = {number};
    if (after_call) first.stack_at_call = first.stack();
    open_.push_back(first);
    while (!open_.empty()) {
      Path path = std::move(open_.back());
      open_.pop_back();
      while (seen_.size() < kMostInstructions && seen_.insert(path.at).second && step(path)) {
      }
    }
    return is_in_doubt_ ? Rule() : rule_;
  }

 private:
  // False at the path's end.
  bool step(Path& path) {
    if (goal_ && path.at == goal_) {
      note_arrival(path);
      return false;
    }
    const CopiedMemory bytes(code_, path.at, ZYDIS_MAX_INSTRUCTION_LENGTH);
    Instruction instruction{};
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder_, bytes.bytes().data(), bytes.bytes().size(),
                                             &instruction.info, instruction.operands))) {
      return false;
    }
    path.at = path.at + instruction.info.length;
    const Address target = path.at + instruction.operands[0].imm.value.u;
    switch (instruction.info.meta.category) {
      case ZYDIS_CATEGORY_RET:
        if (!goal_) note_return(path);
        return false;
      case ZYDIS_CATEGORY_UNCOND_BR:
        path.at = target;
        return instruction.has_number(0);
      case ZYDIS_CATEGORY_COND_BR:
        open_.push_back(path);
        open_.back().at = target;
        return true;
      case ZYDIS_CATEGORY_CALL:
        if (!path.stack_at_call) path.stack_at_call = path.stack();
        if (path.has_left_its_function(0)) return false;
        for (const size_t number : kScratch) path.registers[number].reset();
        return true;
      default:
        if (!path.move(instruction)) path.spoil(instruction);
        return std::ranges::count(kTraps, instruction.info.mnemonic) == 0;
    }
  }

  void note_return(Path& path) {
    const Value slot = path.stack();
    if (!slot || slot->loaded || (slot->base != kRsp && slot->base != kRbp) ||
        path.pushed.contains(*slot) || path.has_left_its_function(kWord)) {
      return;
    }
    Rule rule{Rule::Kind::kSimple};
    rule.registers[kRip] = path.pop();
    std::ranges::copy(path.registers, rule.registers.begin());
    for (const size_t number : kScratch) rule.registers[number].reset();
    if (rule_.kind == Rule::Kind::kUnknown) rule_ = rule;
    const Value known = rule_.registers[kRip];
    if (known && known->base == slot->base && known->offset != slot->offset) is_in_doubt_ = true;
  }

  void note_arrival(Path& path) {
    const Value now = path.stack();
    if (!now || now->loaded || now->base != kRsp) return;
    rule_ = {Rule::Kind::kSimple};
    for (size_t number = 0; number < kRip; ++number) {
      if (path.registers[number] == Recovery{number}) rule_.registers[number] = Recovery{number};
    }
    for (const auto& [slot, value] : path.pushed) {
      if (slot.base != kRsp || !value || *value != Recovery{value->base}) continue;
      rule_.registers[value->base] = Recovery{kRsp, slot.offset - now->offset, true};
    }
    for (const size_t number : kScratch) rule_.registers[number].reset();
    rule_.registers[kRip] = Recovery{kRsp, -now->offset, true};
    rule_.registers[kRsp] = Recovery{kRsp, kWord - now->offset};
  }

  static constexpr std::array kTraps{ZYDIS_MNEMONIC_HLT, ZYDIS_MNEMONIC_UD2, ZYDIS_MNEMONIC_INT3};

  const Memory& code_;
  Address goal_;
  ZydisDecoder decoder_{};
  std::vector<Path> open_;
  std::unordered_set<Address> seen_;
  Rule rule_;
  bool is_in_doubt_ = false;
};

// The kernel has put the interrupted registers on the stack, as a ucontext_t.
Rule rule_of_signal_frame() {
  constexpr uint64_t kFirstRegister = 40;
  Rule rule{Rule::Kind::kSimple, true};
  uint64_t offset = kFirstRegister;
  for (const size_t number : {8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16}) {
    rule.registers[number] = Recovery{kRsp, offset, true};
    offset += kWord;
  }
  return rule;
}

Rule rule_from_code(const Memory& code, Address next, bool after_call) {
  using namespace std::string_view_literals;
  constexpr std::string_view kReturnFromSignal = "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"sv;
  const CopiedMemory ahead(code, next, kReturnFromSignal.size());
  if (ahead.bytes() == kReturnFromSignal) return rule_of_signal_frame();

  const Rule rule = Follower(code).follow(next, after_call);
  // What starts a program or a thread never returns: it hands its callee's result to an exit.
  const bool passes_result =
      ahead.bytes().starts_with("\x89\xc7\xe8") || ahead.bytes().starts_with("\x48\x89\xc7\xe8");
  const bool is_first = rule.kind == Rule::Kind::kUnknown && after_call && passes_result;
  return is_first ? Rule{Rule::Kind::kOutermost} : rule;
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

}  // namespace

Rule rule_without_table(const Memory& code, const Module& module, Address instruction,
                        bool after_call) {
  if (!after_call && is_in_library_stub(code, instruction)) return rule_at_entry(kArchitecture);
  const Address next = instruction + (after_call ? 1 : 0);
  const Rule rule = rule_from_code(code, next, after_call);
  if (rule.kind != Rule::Kind::kUnknown || module.file() == nullptr) return rule;
  // A function that never returns, as abort, is followed from its start. A part that the compiler
  // split off, as "main.cold", starts inside another's frame.
  const auto* function = module.file()->function_at(instruction - module.loaded_at(0));
  if (function == nullptr || function->name.find('.') != std::string_view::npos) return rule;
  return Follower(code, next).follow(module.loaded_at(function->address), false);
}

}  // namespace biopsy::x86_64
