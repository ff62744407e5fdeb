#include "target/unwinder.h"

#include <doctest/doctest.h>

#include <algorithm>

#include "attach/ptrace_target.h"
#include "base/text.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

TEST_CASE("the unwinder agrees with the C library through a signal and a realigned frame") {
  const Scratch scratch;
  const std::string source = source_path("tests/programs/handler.c");
  REQUIRE(run({"cc", "-O2", "-g", source, "-o", scratch.path("handler")}).exit_code == 0);
  Process program({scratch.path("handler")});
  const std::string printed = program.read_line();
  std::vector<Address> expected;
  for (const auto word : split(printed, ' ')) expected.push_back(*parse_address(word) - 1);
  REQUIRE(expected.size() > 5);
  expected[1] = expected[1] + 1;  // the signal interrupted this one, so it is no return address

  PtraceTarget target(program.pid(), build_path("biopsy"));
  const Modules modules(target);
  StackTop top;
  CopiedMemory stack;
  target.while_stopped([&](const std::vector<Thread>& threads) {
    top.registers = threads[0].registers;
    stack = CopiedMemory(target, top.registers.stack_pointer() - 128, 1 << 20);
  });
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

}  // namespace
}  // namespace biopsy::test
