// A libFuzzer harness for the reader of Crystal's traces.
#include "crystal/tracing/replay/trace_reader.h"

#include <cstdlib>

#include "base/error.h"
#include "base/io/byte_scan.h"
#include "crystal/tracing/replay/record.h"

using namespace biopsy;

namespace {

// A block is roomy. This buffer is not, so ASan sees a read outside the record and its padding.
void parse_tightly(std::string_view input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  std::vector<char> text(line.size() + 1 + kScanPadding, '7');
  line.copy(text.data(), line.size());
  text[line.size()] = '\n';
  crystal::TraceEvent event(false);
  crystal::Repeated repeated;
  crystal::parse_record({text.data(), line.size()}, repeated, event);
  crystal::parse_record({text.data(), line.size()}, repeated, event = crystal::TraceEvent(false));
}

// Fibers and threads must add up to the same time, unless that is too long to count.
void check(const Usage& usage) {
  uint64_t difference = 0;
  for (const FiberUsage& fiber : usage.fibers) {
    if (fiber.active == Duration::max()) return;
    if (fiber.longest_run > fiber.active || fiber.longest_run < Duration()) std::abort();
    difference += fiber.active.count();
  }
  for (const ThreadUsage& thread : usage.threads) {
    if (thread.in_fibers == Duration::max()) return;
    difference -= thread.in_fibers.count();
  }
  if (difference != 0) std::abort();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const std::string_view input(data, size);
  parse_tightly(input);
  try {
    UsageMeter meter;
    crystal::TraceReader reader(meter);
    reader.write(input.substr(0, size / 2));
    reader.write(input.substr(size / 2));
    check(reader.finish("input"));
  } catch (const Error&) {
    // A refusal is a proper answer.
  }
  return 0;
}
