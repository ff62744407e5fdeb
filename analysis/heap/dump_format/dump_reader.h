#pragma once

#include <string>
#include <unordered_map>

#include "heap/dump_format/edge_numbers.h"
#include "heap/dump_format/own_dump.h"
#include "heap/dump_format/parsing/record_stream.h"
#include "heap/graph/graph_builder.h"
#include "heap/heap.h"

namespace biopsy::dump_format {

// Builds a Heap from the output of ObjectSpace.dump_all, or from a dump that biopsy wrote in that
// format: write() its bytes, then finish().
//
// An object's reference to its class comes after its others, under the edge name "class".
// What an IMEMO has under that key is an unnamed reference.
class DumpReader : public Sink {
 public:
  // `name` is for messages.
  DumpReader(const std::string& name, const HeapColumns& columns, Monitor& monitor);

  void write(std::string_view bytes) override { stream().write(bytes); }
  void read_all(InputStream& input) {
    stream().read_all(input, RecordStream::Consuming::kOnAnyThread);
  }
  Heap finish();

  // In place of those, for what lists a Ruby's objects without the text. `notes` go with
  // `references`, but may end before them.
  uint32_t edge_name(std::string_view name) { return builder_.edge_name(name); }
  void add_root(std::string_view name, Address target, bool is_conservative);
  void add_object(const Record& record, std::span<const Address> references,
                  std::span<const EdgeNote> notes);
  Heap finish(const HeapOrigin& origin);

 private:
  // A class's record may come after its instances, so types get their names at the end.
  struct PendingType {
    Address class_address;
    std::string tag;
    ObjectKind kind;
    TypeId id;
  };

  struct DecimalText {
    NodeId node;
    std::string start;
    uint64_t hash;
  };

  RecordStream& stream();
  void add(const RecordBatch& batch);
  HeapGraph finish_graph();
  void note_rare_object(const Record& record, NodeId node);
  void adjust_to_release();
  void warn_of_gaps(const HeapGraph& graph, uint64_t skipped_lines) const;
  const PendingType& type_of(const Record& record);
  SiteId site_of(const Record& record);

  std::string name_;
  Monitor& monitor_;
  GraphBuilder builder_;
  EdgeNote class_edge_;
  std::map<std::pair<Address, std::string>, PendingType> types_;
  std::vector<const PendingType*> recent_types_;
  std::unordered_map<Address, std::string> class_names_;
  std::unordered_map<uint64_t, SiteId> sites_;
  std::vector<std::pair<uint64_t, SiteId>> recent_sites_;
  bool lacks_end_ = false;
  bool lists_finalizers_ = false;
  std::vector<NodeId> hidden_lists_;
  std::vector<DecimalText> decimal_texts_;
  std::optional<OwnDump> own_;
  EdgeNumbers edge_numbers_{builder_};
  std::string process_;
  std::optional<uint64_t> taken_at_ms_;
  std::optional<RecordStream> stream_;
};

// A plain, gzip or zstd file; "-" is standard input.
Heap read_dump(const std::string& path, const HeapColumns& columns, Monitor& monitor);

// Reads a dump again, and gives each object's record as it was written, with the id that the
// object has in the dump's graph. Refuses a pipe.
void for_each_record(const std::string& path, Monitor& monitor,
                     const std::function<void(NodeId, const Record&)>& visit);

}  // namespace biopsy::dump_format
