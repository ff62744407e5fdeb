#include "heap/graph/graph_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/worker.h"
#include "heap/graph/address_index.h"
#include "heap/graph/hash.h"
#include "heap/graph/inferred_roots.h"
#include "heap/graph/vocabulary.h"

namespace biopsy {
namespace {

constexpr size_t kMostIds = 4'000'000'000;

[[noreturn]] void refuse(const char* limit, const char* things) {
  throw Error(
      fmt::format("the heap has more than {} {}, which is past biopsy's limit.", limit, things));
}

uint32_t as_id(size_t count, const char* things) {
  if (count > kMostIds) refuse("4 billion", things);
  return static_cast<uint32_t>(count);
}

template <typename T>
void touch_room(FlatArray<T>& column, size_t more) {
  constexpr size_t kPageBytes = 4096;
  const size_t size = column.size();
  column.grow_to(size + more);
  for (size_t at = size; at < column.size(); at += kPageBytes / sizeof(T)) column[at] = T();
  column.truncate(size);  // it may grow again, since all that is cut off is still zero
}

}  // namespace

GraphBuilder::GraphBuilder(const HeapColumns& columns) {
  graph_.columns_ = columns;
  graph_.text_starts_.push_back(0);
  site({}, 0, {});
  edge_name({});
  edge_name("class");
}

TypeId GraphBuilder::add_type(std::string name) {
  graph_.type_names_.push_back(std::move(name));
  return as_id(graph_.type_names_.size() - 1, "types");
}

SiteId GraphBuilder::site(std::string_view file, uint32_t line, std::string_view method) {
  const auto [entry, is_new] = site_ids_.try_emplace({line, std::string(file), std::string(method)},
                                                     as_id(site_ids_.size(), "sites"));
  if (is_new) graph_.sites_.push_back({std::string(file), line, std::string(method)});
  return entry->second;
}

uint32_t GraphBuilder::edge_name(std::string_view name) {
  const auto [entry, is_new] = edge_name_ids_.try_emplace(std::string(name), edge_name_ids_.size());
  if (is_new) graph_.edge_names_.emplace_back(name);
  return entry->second;
}

void GraphBuilder::prepare(size_t /*objects*/, size_t references, size_t text_bytes) noexcept {
  try {
    if (columns().edges) touch_room(graph_.targets_, references);
    if (columns().labels) touch_room(graph_.texts_, text_bytes);
  } catch (const std::bad_alloc&) {
    return;  // adding the objects will fail too, where it can be reported
  }
}

[[gnu::flatten]] NodeId GraphBuilder::add_object(const ObjectFacts& object) {
  const NodeId node = place_object(object.address, object.bytes);
  describe_object(object);
  return node;
}

NodeId GraphBuilder::place_object(Address address, uint64_t bytes) {
  const NodeId node = as_id(graph_.addresses_.size(), "objects");
  if (__builtin_add_overflow(total_bytes_, bytes, &total_bytes_)) refuse("16", "EiB");
  graph_.addresses_.push_back(address.value());
  graph_.sizes_.push_back(bytes);
  if (columns().edges) graph_.edge_starts_.push_back(graph_.targets_.size());
  return node;
}

void GraphBuilder::describe_object(const ObjectFacts& object) {
  graph_.types_.push_back(object.type * HeapGraph::kKinds + static_cast<uint64_t>(object.kind));
  if (columns().labels || columns().hashes) add_text(object);
  if (columns().sites) {
    graph_.site_ids_.push_back(object.site);
    graph_.generations_.push_back(object.generation + 1U);
    graph_.listed_references_.push_back(object.listed_references);
  }
}

inline void GraphBuilder::add_text(const ObjectFacts& object) {
  std::string_view text;
  if (columns().labels) {
    const size_t most = object.kind == ObjectKind::kString ? columns().text_bytes : kMostNameBytes;
    text = object.text.size() <= most ? object.text : prefix_of(object.text, most);
    graph_.lengths_.push_back(object.length + 1U);
    graph_.texts_.append(text);
  }
  if (columns().hashes) {
    const uint64_t hash = object.value_hash;
    const bool is_stored = hash != 0 && hash != hash_bytes(text);
    if (is_stored) graph_.texts_.append({reinterpret_cast<const char*>(&hash), sizeof hash});
    graph_.hash_places_.push_back(is_stored   ? HeapGraph::kHashAfterText
                                  : hash != 0 ? HeapGraph::kHashOfText
                                              : HeapGraph::kNoHash);
  }
  graph_.text_starts_.push_back(as_id(graph_.texts_.size(), "bytes of labels"));
}

uint32_t GraphBuilder::root_set(std::string_view name, bool conservative) {
  auto entry = root_set_ids_.find(name);
  if (entry == root_set_ids_.end()) {
    entry = root_set_ids_.emplace(name, root_targets_.size()).first;
    graph_.root_sets_.push_back({std::string(name), conservative});
    root_targets_.emplace_back();
  }
  return entry->second;
}

void GraphBuilder::add_root(std::string_view set_name, Address target, bool conservative) {
  if (columns().edges) root_targets_[root_set(set_name, conservative)].push_back(target);
}

void GraphBuilder::add_root(std::string_view set_name, NodeId target, bool conservative) {
  if (!columns().edges) return;
  is_numbered_ = true;
  graph_.root_sets_[root_set(set_name, conservative)].objects.push_back(target);
}

HeapGraph GraphBuilder::finish(Monitor& monitor) && {
  merge_types();
  seal_columns();
  for (const Correction& correction : corrections_) apply(correction);
  if (columns().edges && !is_numbered_) {
    const AddressIndex index(graph_.addresses());
    graph_.repeated_addresses_ = graph_.object_count() - index.distinct_addresses();
    drop_references(codes_.resolve(graph_.targets_, index, monitor));
    resolve_roots(index);
  }
  return std::move(graph_);
}

void GraphBuilder::seal_columns() {
  if (columns().edges) graph_.edge_starts_.push_back(as_id(graph_.edge_count(), "references"));
  if (columns().edge_notes) graph_.class_edges_.grow_to(graph_.edge_count());
  for (PackedColumn* column :
       {&graph_.addresses_, &graph_.sizes_, &graph_.types_, &graph_.edge_starts_, &graph_.notes_,
        &graph_.lengths_, &graph_.text_starts_, &graph_.hash_places_, &graph_.site_ids_,
        &graph_.generations_, &graph_.listed_references_}) {
    column->seal();
  }
  graph_.targets_.shrink_to(graph_.targets_.size());
  graph_.texts_.shrink_to(graph_.texts_.size());
}

void GraphBuilder::apply(const Correction& correction) {
  const auto& [node, start, hash] = correction;
  if (const size_t bytes = graph_.text(node).size()) {
    start.copy(&graph_.texts_[graph_.text_starts_[node]], bytes);
  }
  if (columns().hashes && graph_.hash_places_[node] == HeapGraph::kHashAfterText) {
    std::memcpy(&graph_.texts_[graph_.text_starts_[node + 1] - sizeof hash], &hash, sizeof hash);
  }
}

void GraphBuilder::merge_types() {
  std::map<std::string, TypeId> ids;
  std::vector<TypeId>& merged = graph_.merged_types_;
  for (std::string& name : std::exchange(graph_.type_names_, {})) {
    const auto [entry, is_new] = ids.try_emplace(name, ids.size());
    if (is_new) graph_.type_names_.push_back(std::move(name));
    merged.push_back(entry->second);
  }
  for (const TypeId type : std::exchange(graph_.native_types_, {})) mark_native(merged[type]);
}

void GraphBuilder::drop_references(std::vector<uint32_t> dangling) {
  if (dangling.empty()) return;
  graph_.dangling_references_ = dangling.size();
  FlatArray<NodeId>& targets = graph_.targets_;
  const auto close_gaps = [&] {
    for (size_t i = 0; i < dangling.size(); ++i) {
      const size_t end = i + 1 < dangling.size() ? dangling[i + 1] : targets.size();
      std::copy(targets.begin() + dangling[i] + 1, targets.begin() + end,
                &targets[dangling[i] - i]);
    }
    targets.shrink_to(targets.size() - dangling.size());
  };
  const auto move_starts = [&] {
    PackedColumn starts;
    size_t passed = 0;
    graph_.edge_starts_.for_each([&](size_t node, uint64_t start) {
      for (; passed < dangling.size() && dangling[passed] < start; ++passed) {
        if (dangling[passed] + 1 == start && graph_.kind(node - 1) == ObjectKind::kInternal)
          --graph_.dangling_references_;
      }
      starts.push_back(start - passed);
    });
    starts.seal();
    graph_.edge_starts_ = std::move(starts);
  };
  run_together(move_starts, close_gaps);
  if (!columns().edge_notes) return;
  for (size_t i = 0; i < dangling.size(); ++i) dangling[i] -= i;
  graph_.dropped_ = std::move(dangling);
}

void GraphBuilder::resolve_roots(const AddressIndex& index) {
  for (size_t set = 0; set < root_targets_.size(); ++set) {
    for (const Address target : root_targets_[set]) {
      const NodeId node = index.find(target);
      if (node != kNoNode) graph_.root_sets_[set].objects.push_back(node);
    }
  }
  if (root_targets_.empty()) {
    graph_.roots_are_inferred_ = true;
    graph_.root_sets_.push_back({"unknown", false, infer_roots(graph_)});
  } else if (auto lists = infer_finalizers(graph_, possible_finalizers_); !lists.empty()) {
    graph_.root_sets_.push_back({std::string(kFinalizerRoot), true, std::move(lists)});
  }
}

}  // namespace biopsy
