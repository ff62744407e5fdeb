// A libFuzzer harness for the Ruby dump reader and all that is derived from its graph.
#include <cstdlib>

#include "base/error.h"
#include "base/io/byte_scan.h"
#include "heap/dump_format/dump_reader.h"
#include "heap/dump_format/parsing/scanner.h"
#include "heap/queries/summary.h"

using namespace biopsy;

namespace {

// The reader's own buffers are roomy. This one is not, so ASan sees a read past the padding.
void scan_tightly(std::string_view input) {
  std::vector<char> text(input.size() + 1 + kScanPadding, '"');
  input.copy(text.data(), input.size());
  text[input.size()] = '\n';
  dump_format::RecordBatch batch;
  dump_format::scan_records({text.data(), input.size() + 1}, HeapColumns::all(), batch);
}

void summarize_or_refuse(std::string_view input) {
  Monitor monitor;
  try {
    dump_format::DumpReader reader("input", HeapColumns::all(), monitor);
    reader.write(input);
    Heap heap = reader.finish();
    const HeapSummary summary = summarize(heap.graph(), heap.dominators(monitor), 10);
    if (summary.reachable.objects + summary.unreachable.objects != heap.graph().object_count()) {
      std::abort();
    }
  } catch (const Error&) {
    // A refusal is a proper answer.
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  scan_tightly({data, size});
  summarize_or_refuse({data, size});
  return 0;
}
