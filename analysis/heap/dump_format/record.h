#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "heap/graph/graph.h"
#include "heap/graph/origin.h"

namespace biopsy::dump_format {

// One line of a dump. Its strings are decoded, and last as long as its RecordBatch.
struct Record {
  std::string_view source;  // as written, without its line ending
  std::string_view tag;     // "STRING", "ROOT"
  Address address;
  Address class_address;
  uint64_t bytes = 0;
  uint32_t first_reference = 0;  // in RecordBatch::references
  uint32_t reference_count = 0;

  // A string's value, or the name of a class, a root, a C struct or a kind of IMEMO. Its data() is
  // null where the record has none.
  std::string_view text;
  std::string_view text_if_decimal;  // of a value that reads otherwise in a dump of Ruby 2.7
  uint32_t length = kNoLength;
  bool is_singleton = false;       // a class whose `text` names its real class
  std::optional<ObjectKind> kind;  // where biopsy gave one that the tag does not tell
  bool is_conservative = false;    // a root that biopsy marked so

  uint32_t line = 0;
  uint32_t generation = kNoGeneration;
  std::string_view file;
  std::string_view method;

  // Filled in only for the columns that need them.
  uint64_t value_hash = 0;
  uint64_t site_hash = 0;

  bool is_root() const { return tag == "ROOT"; }

  // Free slots, shapes and the slots that compaction left have records too.
  bool is_filler() const { return tag == "NONE" || tag == "SHAPE" || tag == "MOVED"; }
};

inline ObjectKind kind_of(std::string_view tag) {
  if (tag == "STRING" || tag == "SYMBOL") return ObjectKind::kString;
  if (tag == "ARRAY") return ObjectKind::kArray;
  if (tag == "HASH") return ObjectKind::kMap;
  if (tag == "CLASS" || tag == "MODULE") return ObjectKind::kClass;
  if (tag == "IMEMO" || tag == "ICLASS" || tag == "NODE") return ObjectKind::kInternal;
  return ObjectKind::kPlain;
}

// The empty roots that biopsy puts around a dump that it has Ruby write, so that a cut one is
// known.
inline constexpr std::string_view kFirstRoot = "biopsy 1: start";
inline constexpr std::string_view kLastRoot = "biopsy 1: end";

inline constexpr std::string_view kMachineStackRoot = "machine_context";

// What opens a dump that biopsy wrote itself.
struct VersionRecord {
  uint64_t number = 0;
  bool is_whole = false;
  uint64_t objects = 0;
  HeapOrigin origin;
};

struct ReferenceNote {
  std::string_view name;
  bool is_guess = false;
};

// The objects and roots of a run of lines.
struct RecordBatch {
  std::vector<Record> records;
  std::vector<Address> references;

  // These back the strings that had escapes: the first, while it has room, those with simple ones.
  FlatArray<char> unescaped;
  size_t unescaped_bytes = 0;
  std::deque<std::string> decoded;

  // Only in biopsy's own dumps. `notes` go with `references`, but may end before them.
  std::optional<VersionRecord> version;
  std::vector<ReferenceNote> notes;
  std::string process;
  std::optional<uint64_t> taken_at_ms;

  uint64_t lines = 0;
  uint64_t skipped_lines = 0;
  uint64_t first_skipped_line = 0;  // counting from 1, like the next
  uint64_t last_skipped_line = 0;

  std::span<const Address> references_of(const Record& record) const {
    return std::span(references).subspan(record.first_reference, record.reference_count);
  }
};

}  // namespace biopsy::dump_format
