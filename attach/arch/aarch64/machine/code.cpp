// Machine code that calls functions.

#include "attach/arch/aarch64/assembler.h"
#include "attach/arch/machine.h"

namespace biopsy::machine {
namespace {

using namespace aarch64;

void load(Assembler& out, uint32_t to, const Operand& operand) {
  out.set(to, operand.value);
  if (operand.kind == Operand::Kind::kWordAt) out.load(to, to);
}

// The caller's go by way of other registers, so that none is overwritten before it has been read.
void load_arguments(Assembler& out, const std::vector<Operand>& arguments) {
  constexpr uint32_t kFirstSpare = 9;
  const auto is_callers = [&](uint32_t i) { return arguments[i].kind == Operand::Kind::kCallers; };
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    if (is_callers(i)) out.move(kFirstSpare + i, arguments[i].value);
  }
  for (uint32_t i = 0; i < arguments.size(); ++i) {
    is_callers(i) ? out.move(i, kFirstSpare + i) : load(out, i, arguments[i]);
  }
}

}  // namespace

std::string code_to_jump(Address destination) {
  std::string code;
  Assembler(code).jump_far(destination);
  return code;
}

std::string code_to_call(Address function, const std::vector<Operand>& arguments) {
  std::string code;
  Assembler out(code);
  load_arguments(out, arguments);
  out.jump_far(function);
  return code;
}

std::string code_of(const Injector::Routine& routine) {
  std::string code;
  Assembler out(code);
  out.add(kSp, kSp, -16);
  out.store(kLr, kSp);
  for (const Injector::Routine::Step& step : routine.steps) {
    load_arguments(out, step.arguments);
    if (step.function.value != 0) {
      load(out, kScratch, step.function);
      out.call_through(kScratch);
    }
    if (step.result) {
      out.set(kScratch, step.result.value());
      out.put(0xc89ffc00 | kScratch << 5 | kX0);  // stlr, so that it is seen after all before it
    }
  }
  out.load(kLr, kSp);
  out.add(kSp, kSp, 16);
  out.put(kReturn);
  return code;
}

}  // namespace biopsy::machine
