#include "heap/graph/graph_builder.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"
#include "base/text.h"
#include "base/worker.h"
#include "heap/graph/address_index.h"
#include "heap/graph/inferred_roots.h"
#include "heap/graph/vocabulary.h"

namespace biopsy {
namespace {

constexpr size_t kMostIds = 4'000'000'000;

[[noreturn]] void refuse(const std::string& excess) {
  throw Error("the heap has more than " + excess + ", which is past biopsy's limit.");
}

uint32_t as_id(size_t count, const char* things) {
  if (count > kMostIds) refuse(std::string("4 billion ") + things);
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

void GraphBuilder::prepare(size_t objects, size_t references, size_t text_bytes) noexcept {
  try {
    touch_room(graph_.addresses_, objects);
    touch_room(graph_.sizes_, objects);
    touch_room(graph_.kinds_, objects);
    touch_room(graph_.types_, objects);
    if (columns().edges) {
      touch_room(graph_.edge_starts_, objects);
      touch_room(graph_.targets_, references);
    }
    if (columns().labels) {
      touch_room(graph_.lengths_, objects);
      touch_room(graph_.text_starts_, objects);
      touch_room(graph_.texts_, text_bytes);
    }
  } catch (const std::bad_alloc&) {
    return;  // adding the objects will fail too, where it can be reported
  }
}

NodeId GraphBuilder::add_object(const ObjectFacts& object) {
  const NodeId node = as_id(graph_.addresses_.size(), "objects");
  if (__builtin_add_overflow(total_bytes_, object.bytes, &total_bytes_)) refuse("16 EiB");
  graph_.addresses_.push_back(object.address);
  graph_.sizes_.push_back(std::min<uint64_t>(object.bytes, HeapGraph::kHugeSize));
  if (object.bytes >= HeapGraph::kHugeSize) graph_.huge_sizes_[node] = object.bytes;
  graph_.kinds_.push_back(object.kind);
  graph_.types_.push_back(object.type);
  if (columns().edges) graph_.edge_starts_.push_back(reference_count());
  if (columns().labels) add_text(object);
  if (columns().hashes) graph_.hashes_.push_back(object.value_hash);
  if (columns().sites) {
    graph_.site_ids_.push_back(object.site);
    graph_.generations_.push_back(object.generation);
    graph_.listed_references_.push_back(object.listed_references);
  }
  return node;
}

void GraphBuilder::add_text(const ObjectFacts& object) {
  const bool is_string = object.kind == ObjectKind::kString;
  graph_.lengths_.push_back(object.length);
  graph_.texts_.append(prefix_of(object.text, is_string ? columns().text_bytes : kMostNameBytes));
  graph_.text_starts_.push_back(as_id(graph_.texts_.size(), "bytes of labels"));
}

void GraphBuilder::correct_text(NodeId node, std::string_view start, uint64_t hash) {
  if (columns().hashes) graph_.hashes_[node] = hash;
  if (!columns().labels || graph_.text(node).empty()) return;
  start.copy(&graph_.texts_[graph_.text_starts_[node]], graph_.text(node).size());
}

uint32_t GraphBuilder::reference_count() const {
  return as_id(is_numbered_ ? graph_.targets_.size() : targets_.size(), "references");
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
  if (columns().edges) graph_.edge_starts_.push_back(reference_count());
  if (columns().edges && !is_numbered_) {
    const AddressIndex index(graph_.addresses());
    graph_.repeated_addresses_ = graph_.object_count() - index.distinct_addresses();
    resolve_references(index, monitor);
    if (graph_.dangling_references_ > 0) drop_dangling_references();
    resolve_roots(index);
  }
  return std::move(graph_);
}

void GraphBuilder::merge_types() {
  std::map<std::string, TypeId> ids;
  std::vector<TypeId> merged;
  for (std::string& name : std::exchange(graph_.type_names_, {})) {
    const auto [entry, is_new] = ids.try_emplace(name, ids.size());
    if (is_new) graph_.type_names_.push_back(std::move(name));
    merged.push_back(entry->second);
  }
  for (TypeId& type : graph_.types_) type = merged[type];
  for (const TypeId type : std::exchange(graph_.native_types_, {})) mark_native(merged[type]);
}

void GraphBuilder::resolve_references(const AddressIndex& index, Monitor& monitor) {
  constexpr size_t kShare = 1 << 18;
  graph_.targets_.grow_to(targets_.size());
  std::atomic<size_t> next = 0;
  std::atomic<uint64_t> dangling = 0;
  const auto resolve = [&](Monitor& watcher) {
    for (size_t from = 0; (from = next.fetch_add(kShare)) < targets_.size(); watcher.check()) {
      const size_t to = std::min(from + kShare, targets_.size());
      dangling += index.find_all(targets_.slice(from, to), &graph_.targets_[from]);
    }
  };
  Monitor silent;
  if (targets_.size() > kShare) {
    run_together([&] { resolve(monitor); }, [&] { resolve(silent); });
  } else {
    resolve(monitor);
  }
  graph_.dangling_references_ = dangling;
  targets_.release();
}

void GraphBuilder::drop_dangling_references() {
  const bool has_notes = !graph_.notes_.empty();
  uint32_t kept = 0;
  uint32_t edge = 0;
  for (NodeId node = 0; node < graph_.object_count(); ++node) {
    for (const uint32_t end = graph_.edge_starts_[node + 1]; edge < end; ++edge) {
      if (graph_.targets_[edge] == kNoNode) {
        if (edge + 1 == end && graph_.kind(node) == ObjectKind::kInternal)
          --graph_.dangling_references_;
        continue;
      }
      if (has_notes) graph_.notes_[kept] = graph_.notes_[edge];
      graph_.targets_[kept++] = graph_.targets_[edge];
    }
    graph_.edge_starts_[node + 1] = kept;
  }
  graph_.targets_.truncate(kept);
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
