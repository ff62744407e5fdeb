#include "runtime/heap_reader.h"

#include <algorithm>

#include "base/numbers.h"
#include "base/text.h"
#include "commands/cli/shared_options.h"
#include "commands/cluster.h"
#include "commands/heap/sources/write_dump.h"
#include "commands/table.h"
#include "report/heap/dump_report.h"

namespace biopsy {
namespace {

constexpr Option kFull{"full", Option::Kind::kFlag, "",
                       "Ruby: list free slots too, as full: true does"};

// "heap.4211.json.gz" for "heap.json.gz".
std::string with_pid(std::string path, int pid) {
  const size_t extension = path.find('.', path.size() - base_name(path).size() + 1);
  return path.insert(std::min(extension, path.size()), "." + std::to_string(pid));
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const std::string& path = arguments.operands().front();
  DumpOptions options = dump_options(arguments);
  options.free_slots_too = arguments.has(kFull);
  const Contents contents =
      arguments.has(options::kRedact) ? Contents::kRedacted : Contents::kWhole;
  if (!arguments.has(options::kChildren)) {
    return std::make_unique<HeapDumpReport>(
        write_dump(invocation, *invocation.open_target(), options, path, contents));
  }
  const auto dump_one = [&](Target& target, int pid) {
    const WrittenDump dump = write_dump(invocation, target, options, with_pid(path, pid), contents);
    return ProcessResult{
        .figure = static_cast<double>(dump.objects),
        .in_brief = format_count(dump.objects, "object") + " in " + dump.file,
        .write_json = [dump](JsonWriter& json) { HeapDumpReport(dump).write_json(json); }};
  };
  return Cluster(invocation, dump_one).report(nullptr);
}

}  // namespace

Command heap_dump_command() {
  return {.name = "heap dump",
          .operands = "FILE",
          .least_operands = 1,
          .most_operands = 1,
          .summary = "write a process's heap to a file",
          .details = R"(
Writes the heap of a Ruby or Crystal process, or of its core, in the
format of Ruby's ObjectSpace.dump_all. The process pauses only to make a copy of
itself. The file holds the program's strings, so only you can read it. A name
that ends in .gz or .zst compresses it.

  biopsy heap dump /tmp/heap.json -p 4211)",
          .options = live_dump_options({kFull, options::kRedact, options::kChildren}),
          .run = run};
}

}  // namespace biopsy
