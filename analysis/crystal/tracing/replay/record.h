#pragma once

#include "crystal/tracing/replay/decimal.h"
#include "crystal/tracing/replay/event.h"
#include "crystal/tracing/replay/text_key.h"

namespace biopsy::crystal {

enum class RecordIs : uint8_t { kEvent, kUnknownEvent, kText };

// What every line of the runtime has after its time.
inline constexpr std::string_view kThreadField = " thread=0x";

// Most lines repeat the one before from the thread up to the fiber's address.
struct RepeatedThread {
  TextKey<48> text;
  uint64_t id = 0;
  size_t name_offset = 0;
  size_t name_size = 0;
};

struct Repeated {
  TimeReader time;
  RepeatedThread thread;
};

// Parses what one write of the runtime or of biopsy put in a trace, without its newline, into a
// fresh `event`. A newline and kScanPadding bytes must follow somewhere.
RecordIs parse_record(std::string_view record, Repeated& repeated, TraceEvent& event);

}  // namespace biopsy::crystal
