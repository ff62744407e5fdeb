#include <sys/stat.h>

#include "base/error.h"
#include "commands/cli/outputs.h"
#include "commands/cli/shared_options.h"
#include "commands/heap/sources/dump_series.h"
#include "commands/table.h"
#include "heap/dump_format/dump_reader.h"
#include "report/growth/diff_report.h"

namespace biopsy {
namespace {

constexpr Option kRows =
    options::reworded(options::kCount, "how many groups to show (50)", "-c,--lines");
constexpr Option kOutputDiff{"output-diff", Option::Kind::kText, "FILE",
                             "write B's records of the counted objects to a file", "--output_diff"};

void refuse_pipe(const std::string& dump) {
  struct stat status {};
  if (dump == "-" || (stat(dump.c_str(), &status) == 0 && S_ISFIFO(status.st_mode))) {
    throw UsageError("--output-diff reads the second dump twice, which a pipe does not allow.",
                     "Save that dump to a file first.");
  }
}

void copy_records(const std::string& path, const HeapGraph& graph, const HeapDiff& diff,
                  OutputFile& out, Monitor& monitor) {
  uint64_t alike = 0;
  dump_format::for_each_record(path, monitor, [&](NodeId node, const dump_format::Record& record) {
    if (node >= graph.object_count() || record.address != graph.address(node)) return;
    ++alike;
    if (!diff.counted[node]) return;
    out.write(record.source);
    out.write("\n");
  });
  if (alike != graph.object_count()) {
    throw Error(path + " changed while it was being read.", "Try again once it is complete.");
  }
  out.commit();
}

std::unique_ptr<Report> run(Invocation& invocation) {
  const std::vector<std::string>& dumps = invocation.arguments().operands();
  DumpSeries series(invocation, kDiffColumns);
  HeapDiffReport::Context context{.has_third_dump = dumps.size() > 2,
                                  .rows = invocation.arguments().number(kRows),
                                  .records_file = invocation.arguments().text(kOutputDiff)};
  std::unique_ptr<OutputFile> records;
  if (context.records_file) {
    refuse_pipe(dumps[1]);
    records = create_output(invocation, *context.records_file);
  }
  std::vector<std::shared_ptr<Heap>> heaps;
  std::vector<const HeapGraph*> graphs;
  for (const std::string& path : dumps) {
    heaps.push_back(series.load(path));
    graphs.push_back(&heaps.back()->graph());
    context.skipped_lines += heaps.back()->skipped_lines();
  }
  HeapDiff diff = diff_heaps(graphs, invocation.monitor(), movement_of(heaps[0]->origin()));
  if (records) copy_records(dumps[1], *graphs[1], diff, *records, invocation.monitor());
  return std::make_unique<HeapDiffReport>(std::move(diff), std::move(context));
}

}  // namespace

Command heap_diff_command() {
  return {
      .name = "heap diff",
      .operands = "A B [C]",
      .least_operands = 2,
      .most_operands = 3,
      .summary = "show what is new between dumps, and what stayed",
      .details =
          "Lists the objects of dump B that were allocated since dump A, and with C only\n"
          "those that are still there, by type and site, or by type and holder where\n"
          "there is no site. Reused slots and compaction do not mislead it: where objects\n"
          "cannot be told apart it gives net counts, and says so.\n"
          "\n"
          "  biopsy heap diff 1.json 2.json 3.json --output-diff leaked.json",
      .options = {kRows, kOutputDiff},
      .instead_of_children = "`heap leaks -p PID --children` looks for growth in each process.",
      .run = run,
  };
}

}  // namespace biopsy
