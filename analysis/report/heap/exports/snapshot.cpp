#include <fmt/core.h>

#include <charconv>

#include "base/error.h"
#include "base/io/json_writer.h"
#include "base/numbers.h"
#include "report/heap/exports/exports.h"
#include "report/heap/objects.h"

namespace biopsy {
namespace {

// Chrome's loader looks for the sections in this order: snapshot, nodes, edges, strings.
constexpr std::string_view kMeta =
    R"({"node_fields":["type","name","id","self_size","edge_count"],)"
    R"("node_types":[["hidden","array","string","object","code","closure","regexp","number",)"
    R"("native","synthetic","concatenated string","sliced string","symbol","bigint"],)"
    R"("string","number","number","number"],)"
    R"("edge_fields":["type","name_or_index","to_node"],)"
    R"("edge_types":[["context","element","property","internal","hidden","shortcut","weak"],)"
    R"("string_or_number","node"]})";
constexpr uint64_t kNodeFields = 5;
constexpr uint64_t kStringNode = 2;
constexpr uint64_t kObjectNode = 3;
constexpr uint64_t kSyntheticNode = 9;
constexpr uint64_t kElementEdge = 1;
constexpr uint64_t kPropertyEdge = 2;

// 0 for a reference that has nothing to be called by.
uint32_t key_of(EdgeNote note) {
  return 2U * note.name + note.conservative;
}

// Nodes are the root, then one for each root set, then the objects. Strings are the names of
// types, of root sets, of edges and of classes, then the content of each plain string.
class SnapshotWriter {
 public:
  SnapshotWriter(const RetainedHeap& heap, Sink& out)
      : graph_(heap.graph),
        objects_(heap.tree.subtree(heap.top)),
        sets_(heap.top == kNoNode ? graph_.root_sets()
                                  : std::vector<RootSet>{{"root", false, {heap.top}}}),
        ordinals_(graph_.object_count()),
        names_(graph_.type_names()),
        out_(out) {
    uint32_t ordinal = 1 + sets_.size();
    for (const NodeId node : objects_) ordinals_[node] = ordinal++;
    names_.emplace_back();
    for (const RootSet& set : sets_) names_.push_back("(" + set.name + ")");
  }

  void write() {
    uint64_t edges = sets_.size();
    for (const RootSet& set : sets_) edges += set.objects.size();
    for (const NodeId node : objects_) edges += prepare(node);
    out_.write(fmt::format(
        R"({{"snapshot":{{"meta":{},"node_count":{},"edge_count":{},"trace_function_count":0}},)",
        kMeta, 1 + sets_.size() + objects_.size(), edges));
    out_.write("\n\"nodes\":[");
    write_nodes();
    out_.write("],\n\"edges\":[");
    write_edges();
    out_.write("],\n\"strings\":[");
    write_strings();
    out_.write("]}\n");
  }

 private:
  // Checks the object's size, collects its names, and counts its edges.
  uint64_t prepare(NodeId node) {
    if (graph_.bytes(node) > UINT32_MAX) {
      throw Error(fmt::format("a .heapsnapshot cannot hold {}: it takes {}, and the limit for one "
                              "object is 4 GiB.",
                              to_string(graph_.address(node)), format_bytes(graph_.bytes(node))),
                  "Write a flame graph instead, with -f FILE.svg.");
    }
    for (size_t i = 0; graph_.columns().edge_notes && i < graph_.references(node).size(); ++i) {
      const EdgeNote note = graph_.edge_note(node, i);
      if (key_of(note) != 0 && edge_names_.try_emplace(key_of(note), names_.size()).second) {
        names_.push_back(describe_reference(graph_.edge_name(note), note.conservative != 0));
      }
    }
    // Chrome's summary loses objects if two rows have one name at different indexes.
    if (is_named_class(node) && class_names_.try_emplace(class_name(node), names_.size()).second) {
      names_.push_back(class_name(node));
    }
    return count_edges(node);
  }

  uint64_t count_edges(NodeId node) const {
    uint64_t count = 0;
    for (const NodeId target : graph_.references(node)) count += ordinals_[target] != 0 ? 1 : 0;
    return count;
  }

  // Chrome shows a string node's content in place of its type, so subclasses stay objects.
  bool is_plain_string(NodeId node) const {
    const std::string& type = graph_.type_name(node);
    return graph_.kind(node) == ObjectKind::kString && (type == "String" || type == "STRING");
  }

  bool is_named_class(NodeId node) const {
    return graph_.kind(node) == ObjectKind::kClass && !graph_.text(node).empty();
  }

  std::string class_name(NodeId node) const {
    return graph_.type_name(node) + " " + std::string(graph_.text(node));
  }

  uint64_t name_of_object(NodeId node) const {
    return is_named_class(node) ? class_names_.at(class_name(node)) : graph_.type(node);
  }

  std::string content(NodeId node) const {
    const std::string text(graph_.text(node));
    return graph_.length(node).value_or(0) > text.size() ? text + "…" : text;
  }

  void write_row(std::initializer_list<uint64_t> numbers) {
    char row[kNodeFields * 21 + 1];
    char* end = row;
    for (const uint64_t number : numbers) {
      if (!at_first_number_) *end++ = ',';
      at_first_number_ = false;
      end = std::to_chars(end, end + 20, number).ptr;
    }
    *end++ = '\n';
    out_.write({row, end});
  }

  void write_nodes() {
    at_first_number_ = true;
    uint64_t id = 1;  // odd, as those of a JavaScript heap's own objects are
    uint64_t name = graph_.type_names().size();
    write_row({kSyntheticNode, name, id, 0, sets_.size()});
    for (const RootSet& set : sets_) {
      write_row({kSyntheticNode, ++name, id += 2, 0, set.objects.size()});
    }
    name = names_.size();
    for (const NodeId node : objects_) {
      write_row({is_plain_string(node) ? kStringNode : kObjectNode,
                 is_plain_string(node) ? name++ : name_of_object(node), id += 2, graph_.bytes(node),
                 count_edges(node)});
    }
  }

  void write_edges() {
    at_first_number_ = true;
    for (size_t i = 1; i <= sets_.size(); ++i) write_row({kElementEdge, i, i * kNodeFields});
    for (const RootSet& set : sets_) {
      for (size_t i = 0; i < set.objects.size(); ++i) {
        write_row({kElementEdge, i, ordinals_[set.objects[i]] * kNodeFields});
      }
    }
    for (const NodeId node : objects_) {
      const std::span<const NodeId> targets = graph_.references(node);
      for (size_t i = 0; i < targets.size(); ++i) {
        const uint64_t target = ordinals_[targets[i]] * kNodeFields;
        if (target == 0) continue;
        const uint32_t name = key_of(graph_.edge_note(node, i));
        write_row({name == 0 ? kElementEdge : kPropertyEdge, name == 0 ? i : edge_names_.at(name),
                   target});
      }
    }
  }

  void write_strings() {
    for (const std::string& name : names_) {
      out_.write((&name == names_.data() ? "" : ",\n") + json_quoted(name));
    }
    for (const NodeId node : objects_) {
      if (is_plain_string(node)) out_.write(",\n" + json_quoted(content(node)));
    }
  }

  const HeapGraph& graph_;
  std::span<const NodeId> objects_;
  std::vector<RootSet> sets_;
  FlatArray<uint32_t> ordinals_;  // by object; 0 for one that is left out
  std::vector<std::string> names_;
  std::map<uint32_t, uint64_t> edge_names_;  // from key_of() to an index into names_
  std::map<std::string, uint64_t> class_names_;
  Sink& out_;
  bool at_first_number_ = true;
};

}  // namespace

void write_heap_snapshot(const RetainedHeap& heap, Sink& out) {
  SnapshotWriter(heap, out).write();
}

}  // namespace biopsy
