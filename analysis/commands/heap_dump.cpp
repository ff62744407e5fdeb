#include "target/heap_dump.h"
#include "base/compressor.h"
#include "commands/live_dump.h"
#include "commands/table.h"
#include "report/heap_dump_report.h"
#include "ruby/live/object_counter.h"

namespace biopsy {
namespace {

constexpr Option kFull{"full", Option::Kind::kFlag, "", "list free slots too, as full: true does"};

std::unique_ptr<Report> run(Invocation& invocation) {
  DumpOptions options = dump_options(invocation.arguments());
  options.free_slots_too = invocation.arguments().has(kFull);
  const auto target = invocation.open_target();
  const auto file = invocation.create_file(invocation.arguments().operands().front());
  const auto compressor = compressor_for(file->path(), *file);
  ruby::ObjectCounter counter(*compressor);
  const DumpResult result = dump_target(*target, options, counter, invocation.monitor());
  compressor->finish();
  file->commit();
  return std::make_unique<HeapDumpReport>(
      WrittenDump{file->path(), counter.objects(), file->bytes(), result.pause, options.in_place});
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
file holds the program's strings, so only you can read it. A name that ends in
.gz or .zst compresses it.

  biopsy heap dump /tmp/heap.json -p 4211)",
          .options = live_dump_options({kFull}),
          .run = run};
}

}  // namespace biopsy
