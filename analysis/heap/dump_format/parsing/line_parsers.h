#pragma once

#include <algorithm>

#include "heap/dump_format/record.h"

// The two ways to read a record. Both need text that byte_scan.h can scan, fill in a fresh Record,
// and append to the batch's references and decoded strings, even when they fail.
namespace biopsy::dump_format {

// An object exactly as Ruby writes it, which is not always JSON: names and paths may hold any
// byte, even a newline. Returns the record's end, or null if it is not one or is ambiguous. Adds
// the newlines inside the record to the batch's lines.
const char* parse_ruby_layout(const char* start, const char* text_end, Record& record,
                              RecordBatch& batch);

enum class JsonLine { kRecord, kOtherJson, kMalformed };

// One line of strict JSON, with any spacing and order of keys.
JsonLine parse_json_line(std::string_view line, Record& record, RecordBatch& batch);

// The keys that biopsy adds to a record, from the comma before the first. Returns the record's end,
// or null at any other key. `first_reference` is where the record's are in the batch.
const char* parse_added_keys(const char* start, size_t first_reference, Record& record,
                             RecordBatch& batch);

// For lengths and generations, whose largest value means "unknown".
inline uint32_t saturate(uint64_t number) {
  return std::min<uint64_t>(number, UINT32_MAX - 1);
}

// Ruby writes the negative lines of eval as huge numbers.
inline uint32_t line_or_unknown(uint64_t number) {
  return number > INT32_MAX ? 0 : number;
}

}  // namespace biopsy::dump_format
