#pragma once

#include <string>
#include <unordered_map>

#include "base/monitor.h"
#include "heap/dump_format/edge_numbers.h"

namespace biopsy::dump_format {

// Adds the records of a dump that biopsy wrote itself (report/heap_dump_writer.h) to a graph.
class OwnDump {
 public:
  // `name` is for messages. Throws an Error for a version that this release cannot read.
  OwnDump(std::string name, VersionRecord version, GraphBuilder& builder);

  // In such a dump, a CLASS record is no object.
  static bool names_a_type(const Record& record) { return record.tag == "CLASS"; }

  void add(const RecordBatch& batch);

  // Warns if the dump has fewer objects than it announced.
  HeapOrigin finish(Monitor& monitor) const;

 private:
  void add_object(const Record& record, const RecordBatch& batch);
  TypeId type_of(Address class_address);

  std::string name_;
  VersionRecord version_;
  GraphBuilder& builder_;
  uint64_t objects_ = 0;
  std::unordered_map<Address, TypeId> types_;
  EdgeNumbers edge_numbers_{builder_};
};

}  // namespace biopsy::dump_format
