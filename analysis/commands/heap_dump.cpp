#include "target/heap_dump.h"
#include "commands/live_dump.h"
#include "commands/table.h"
#include "report/heap_dump_report.h"

namespace biopsy {
namespace {

constexpr Option kFull{"full", Option::Kind::kFlag, "",
                       "Ruby: list free slots too, as full: true does"};

std::unique_ptr<Report> run(Invocation& invocation) {
  DumpOptions options = dump_options(invocation.arguments());
  options.free_slots_too = invocation.arguments().has(kFull);
  const auto target = invocation.open_target();
  return std::make_unique<HeapDumpReport>(
      write_dump(invocation, *target, options, invocation.arguments().operands().front()));
}

}  // namespace

Command heap_dump_command() {
  return {.name = "heap dump",
          .operands = "FILE",
          .least_operands = 1,
          .most_operands = 1,
          .summary = "write a process's heap to a file",
          .details = R"(
Writes the heap of a Ruby or Crystal process, or of a Crystal core, in the
format of Ruby's ObjectSpace.dump_all. The process pauses only to make a copy of
itself. The file holds the program's strings, so only you can read it. A name
that ends in .gz or .zst compresses it.

  biopsy heap dump /tmp/heap.json -p 4211)",
          .options = live_dump_options({kFull}),
          .run = run};
}

}  // namespace biopsy
