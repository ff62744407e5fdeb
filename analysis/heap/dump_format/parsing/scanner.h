#pragma once

#include "heap/dump_format/record.h"

namespace biopsy::dump_format {

// Replaces the batch with the records of `text`, which ends with a newline and is followed by
// kScanPadding readable bytes. Blank lines and those of a log are passed over; a line that was
// meant as a record and cannot be read counts as skipped.
void scan_records(std::string_view text, const HeapColumns& columns, RecordBatch& batch);

}  // namespace biopsy::dump_format
