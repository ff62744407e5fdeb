#include "target/heap_dump.h"
#include "commands/invocation.h"
#include "commands/runtimes.h"
#include "commands/shared_options.h"
#include "commands/table.h"
#include "report/heap_dump_report.h"
#include "ruby/live/object_counter.h"

namespace biopsy {
namespace {

std::unique_ptr<Report> run(Invocation& invocation) {
  const auto target = invocation.open_target();
  const Runtime& runtime = detect_runtime(*target);
  if (runtime.dump_heap == nullptr) throw unsupported(runtime, *target, "read its heap");

  const auto file = invocation.create_file(invocation.arguments().operands().front());
  ruby::ObjectCounter counter(*file);
  const DumpResult result = runtime.dump_heap(*target, {}, counter, invocation.monitor());
  file->commit();
  return std::make_unique<HeapDumpReport>(
      WrittenDump{file->path(), counter.objects(), counter.bytes(), result.pause});
}

}  // namespace

Command heap_dump_command() {
  return {.name = "heap dump",
          .operands = "FILE",
          .least_operands = 1,
          .most_operands = 1,
          .summary = "write a Ruby process's heap to a file",
          .details = R"(
Writes the heap of a running Ruby process in the format of ObjectSpace.dump_all.
The process pauses only to make a copy of itself; the copy does the work. The
file holds the program's strings, so only you can read it.

  biopsy heap dump /tmp/heap.json -p 4211)",
          .options = {options::kPid},
          .run = run};
}

}  // namespace biopsy
