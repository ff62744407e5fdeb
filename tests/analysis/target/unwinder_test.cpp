#include "target/unwind/unwinder.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "arch/x86_64/registers.h"
#include "attach/targets/ptrace_target.h"
#include "base/text.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

std::string compile_handler(const Scratch& scratch, const Words& flags = {}) {
  const std::string source = source_path("tests/programs/handler.c");
  const Outcome built =
      run(Words{"cc", "-O2", "-g", source, "-o", scratch.path("handler")} + flags);
  REQUIRE_MESSAGE(built.exit_code == 0, built.err);
  return scratch.path("handler");
}

// The handler's callers by the C library's account. Returns once the program waits.
std::vector<Address> callers_in(Process& program) {
  const std::string printed = program.read_line();
  std::vector<Address> callers;
  for (const auto word : split(printed, ' ')) callers.push_back(*parse_address(word) - 1);
  REQUIRE(callers.size() > 5);
  callers[1] = callers[1] + 1;  // the signal interrupted this one, so it is no return address
  wait_until("it pauses", [&] {
    return read_file("/proc/" + program.pid_text() + "/syscall").starts_with("34 ");
  });
  return callers;
}

std::pair<StackTop, CopiedMemory> stack_of(PtraceTarget& target) {
  StackTop top;
  CopiedMemory stack;
  target.while_stopped([&](const std::vector<Thread>& threads) {
    top.registers = threads[0].registers;
    stack = CopiedMemory(target, top.registers.start_of_live_stack(), 1 << 20);
  });
  return {top, std::move(stack)};
}

TEST_CASE("the unwinder agrees with the C library through a signal and a realigned frame") {
  const Scratch scratch;
  Process program({compile_handler(scratch)});
  const std::vector<Address> expected = callers_in(program);
  PtraceTarget target(program.pid(), build_path("biopsy"));
  const Modules modules(target);
  const auto [top, stack] = stack_of(target);
  const auto unwinder = make_unwinder(target, modules);
  const Backtrace trace = unwinder->unwind(top, stack, stack.end());

  CHECK(trace.error == "");
  REQUIRE(trace.instructions.size() > expected.size());
  CHECK(std::equal(expected.rbegin(), expected.rend(), trace.instructions.rbegin()));
  CHECK(unwinder->unwind(top, stack, stack.end()) == trace);  // from its cache this time

  const Address outermost = trace.instructions.back();
  CHECK(modules.at(outermost) == modules.executable());
  CHECK(modules.at(outermost)->frames_at(outermost).back().function == "_start");
  CHECK(modules.at(stack.start()) == nullptr);

  // Given less than the whole stack, it says so instead of reading the live process.
  const Backtrace cut = unwinder->unwind(top, CopiedMemory(stack, stack.start(), 256), stack.end());
  CHECK(cut.instructions.size() < expected.size());
  CHECK_CONTAINS(cut.error, "outside what was read");
}

TEST_CASE("a stack is whole in a library's stub that has no unwind information") {
  if (kOwnProcessor == Processor::kAarch64) return skip("these stubs are those of x86-64");
  for (const bool has_landing_pad : {false, true}) {
    CAPTURE(has_landing_pad);
    const Scratch scratch;
    Words flags{"-no-pie", "-fuse-ld=bfd", "-Wl,--no-ld-generated-unwind-info"};
    if (has_landing_pad) flags.emplace_back("-Wl,-z,ibtplt");
    const std::string path = compile_handler(scratch, flags);
    const std::string listing = run({"objdump", "-d", path}).out;
    const size_t label = listing.find(" <pause@plt>:");
    REQUIRE(label != listing.npos);
    const Address stub = parse_address("0x" + listing.substr(label - 16, 16)).value();

    Process program({path});
    const std::vector<Address> expected = callers_in(program);
    PtraceTarget target(program.pid(), build_path("biopsy"));
    const Modules modules(target);
    auto [top, stack] = stack_of(target);
    const auto unwinder = make_unwinder(target, modules);
    top.registers[x86_64::kRsp] +=
        unwinder->shape_at(top.registers.program_counter()).to_caller - 8;
    for (const Address instruction : {stub, stub + (has_landing_pad ? 4 : 0)}) {
      top.registers[x86_64::kRip] = instruction.value();
      const Backtrace trace = unwinder->unwind(top, stack, stack.end());
      CHECK(trace.error == "");
      REQUIRE(trace.instructions.size() == expected.size() + 2);
      CHECK(std::equal(expected.rbegin(), expected.rend(), trace.instructions.rbegin()));
    }
  }
}

}  // namespace
}  // namespace biopsy::test
