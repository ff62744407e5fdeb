#include "traces.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "crystal/tracing/replay/trace_reader.h"

namespace biopsy::test {

Usage usage_of(std::string_view trace, size_t chunk) {
  UsageMeter meter;
  crystal::TraceReader reader(meter);
  for (; !trace.empty(); trace.remove_prefix(std::min(chunk, trace.size()))) {
    reader.write(trace.substr(0, chunk));
  }
  return reader.finish("the trace");
}

Usage usage_of_file(const std::string& path) {
  UsageMeter meter;
  Monitor monitor;
  return crystal::read_trace(path, meter, monitor);
}

const FiberUsage& fiber_named(const Usage& usage, const std::string& name) {
  if (std::ranges::count(usage.fibers, name, &FiberUsage::name) != 1) {
    throw std::runtime_error("not one fiber called " + name + " in:\n" + describe(usage));
  }
  return *std::ranges::find(usage.fibers, name, &FiberUsage::name);
}

std::string describe(const Usage& usage) {
  std::string text = fmt::format("{} events in {}\n", usage.observations, usage.duration.count());
  for (const FiberUsage& fiber : usage.fibers) {
    text += fmt::format("{}: active {}, switches {}, longest {}, runnable {}\n",
                        fiber.name.value_or("?"), fiber.active.count(), fiber.switches,
                        fiber.longest_run.count(), fiber.runnable.value_or(Duration()).count());
  }
  for (const ThreadUsage& thread : usage.threads) {
    text += fmt::format("thread {:x}: fibers {}, idle {}, collector {}\n", thread.id,
                        thread.in_fibers.count(), thread.idle.count(), thread.collecting.count());
  }
  return text;
}

}  // namespace biopsy::test
