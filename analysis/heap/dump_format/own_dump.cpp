#include "heap/dump_format/own_dump.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/numbers.h"

namespace biopsy::dump_format {

OwnDump::OwnDump(std::string name, VersionRecord version, GraphBuilder& builder)
    : name_(std::move(name)), version_(std::move(version)), builder_(builder) {
  if (version_.number > kDumpVersion) {
    throw Error(fmt::format("cannot read {}: it is a dump of version {}, and this biopsy reads up "
                            "to version {}.",
                            name_, version_.number, kDumpVersion),
                "Read it with the biopsy that wrote it, or a later one.");
  }
  if (version_.number == 0 || !version_.is_whole) {
    throw Error(fmt::format("cannot read {}: its version record is damaged.", name_),
                "Copy the file again, or take another dump.");
  }
}

void OwnDump::add(const RecordBatch& batch) {
  for (const Record& record : batch.records) {
    if (record.is_root()) {
      for (const Address target : batch.references_of(record)) {
        builder_.add_root(record.text, target, record.is_conservative);
      }
    } else if (names_a_type(record)) {
      builder_.rename_type(type_of(record.address), std::string(record.text));
    } else {
      add_object(record, batch);
    }
  }
}

HeapOrigin OwnDump::finish(Monitor& monitor) const {
  if (objects_ < version_.objects) {
    monitor.warn(
        fmt::format("{} has only {} of its {}, so what the others hold counts as unreachable.",
                    name_, format_count(objects_), format_count(version_.objects, "object")));
  }
  return version_.origin;
}

void OwnDump::add_object(const Record& record, const RecordBatch& batch) {
  ++objects_;
  builder_.add_object({.address = record.address,
                       .bytes = record.bytes,
                       .type = type_of(record.class_address),
                       .kind = record.kind.value_or(kind_of(record.tag)),
                       .length = record.length,
                       .text = record.text,
                       .value_hash = record.value_hash,
                       .listed_references = record.reference_count});
  add_references(builder_, batch.references_of(record), edge_numbers_.notes_of(record, batch));
}

TypeId OwnDump::type_of(Address class_address) {
  const auto [entry, is_new] = types_.try_emplace(class_address);
  if (is_new) entry->second = builder_.add_type("unknown");
  return entry->second;
}

}  // namespace biopsy::dump_format
