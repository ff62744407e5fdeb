#pragma once

#include "crystal/trace/event.h"

namespace biopsy::crystal {

enum class RecordIs : uint8_t { kEvent, kUnknownEvent, kText };

// What every line of the runtime has after its time.
inline constexpr std::string_view kThreadField = " thread=0x";

// Parses what one write of the runtime or of biopsy put in a trace, without its newline, into a
// fresh `event` whose is_cut is set. A newline and kScanPadding bytes must follow somewhere.
RecordIs parse_record(std::string_view record, TraceEvent& event);

}  // namespace biopsy::crystal
