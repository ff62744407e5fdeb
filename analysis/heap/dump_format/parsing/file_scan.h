#pragma once

#include <functional>

#include "heap/dump_format/parsing/scan_pool.h"

namespace biopsy::dump_format {

// No step runs beside itself, but each may run beside the others.
struct FileScanSteps {
  std::function<bool(Chunk&)> read;           // the next lines; false ends the scan
  std::function<void(const Chunk&)> consume;  // in the order of reading
  std::function<void()> watch;                // often, and on the calling thread
};

// Has several threads read, scan and consume. As a rule one thread does all three for a chunk,
// which so stays in that core's cache. Throws what a step throws.
void scan_file(const HeapColumns& columns, const FileScanSteps& steps);

}  // namespace biopsy::dump_format
