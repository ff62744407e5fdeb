#pragma once

#include <string>

#include "commands/heap/sources/live_dump.h"
#include "report/heap/dump_report.h"

namespace biopsy {

// The file appears whole or not at all, compressed if its name says so.
WrittenDump write_dump(const Invocation& invocation, Target& target, const DumpOptions& options,
                       const std::string& path, Contents contents = Contents::kWhole);

}  // namespace biopsy
