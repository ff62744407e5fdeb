#include "workflows/leaks/resident_size.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <vector>

#include "base/numbers.h"
#include "base/text.h"
#include "runtime/heap_reader.h"
#include "target/live_process.h"

namespace biopsy {
namespace {

constexpr uint64_t kLargestGuard = 64 << 10;
constexpr uint64_t kArenaAlignment = 64 << 20;  // of the heaps that glibc gives to threads

// One for each mapping of /proc/PID/smaps.
std::vector<uint64_t> resident_bytes(std::string_view smaps) {
  std::vector<uint64_t> sizes;
  for (const std::string_view line : split(smaps, '\n')) {
    if (!line.starts_with("Rss:")) continue;
    const std::vector<std::string_view> words = split(line.substr(4), ' ');
    sizes.push_back(words.empty() ? 0 : parse_unsigned(words[0]).value_or(0) * 1024);
  }
  return sizes;
}

std::vector<bool> holding_objects(const std::vector<Mapping>& mappings, const HeapGraph& graph) {
  std::vector<bool> holds(mappings.size());
  const Mapping* last = nullptr;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (graph.kind(node) == ObjectKind::kInternal) continue;  // Crystal's stacks are such nodes
    const Address address = graph.address(node);
    if (last != nullptr && last->contains(address)) continue;
    last = find_mapping(mappings, address);
    if (last != nullptr) holds[last - mappings.data()] = true;
  }
  return holds;
}

bool is_guard_of(const Mapping& guard, const Mapping& stack) {
  return guard.end == stack.start && !guard.readable && guard.inode == 0 &&
         guard.size() <= kLargestGuard;
}

uint64_t owned_bytes(const HeapGraph& graph, const HeapReader& reader) {
  std::vector<bool> counts;
  for (const std::string& type : graph.type_names())
    counts.push_back(!reader.claims_others_memory(type));
  uint64_t bytes = 0;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    if (counts[graph.type(node)] && node != graph.tracer()) bytes += graph.bytes(node);
  }
  return bytes;
}

}  // namespace

ResidentMappings::ResidentMappings(const Target& target) {
  const auto* process = dynamic_cast<const LiveProcess*>(&target);
  if (process == nullptr || !target.is_live()) return;
  const std::string smaps =
      read_whole_file(fmt::format("/proc/{}/smaps", process->pid())).value_or("");
  mappings_ = parse_mappings(smaps);
  resident_ = resident_bytes(smaps);
  if (mappings_.size() != resident_.size()) mappings_.clear();
}

MemoryAccount ResidentMappings::account_for(const HeapReader& reader, const Heap& heap,
                                            uint64_t live, uint64_t unreclaimable_bytes,
                                            uint64_t tracing_bytes,
                                            const std::optional<MallocUse>& malloc,
                                            std::optional<uint64_t> pages_of_objects) const {
  const HeapGraph& graph = heap.graph();
  const std::vector<bool> holds_objects = holding_objects(mappings_, graph);
  ResidentSize size;
  uint64_t ours = 0;
  uint64_t data = 0;    // the collector's and malloc's, whose mappings the kernel may join
  uint64_t arenas = 0;  // the part of it that is shaped like malloc's, and has no objects
  for (size_t i = 0; i < mappings_.size(); ++i) {
    const Mapping& mapping = mappings_[i];
    const bool is_guarded = i > 0 && is_guard_of(mappings_[i - 1], mapping);
    if (mapping.path.starts_with("/memfd:biopsy") || reader.is_biopsys(mapping)) {
      ours += resident_[i];
    } else if (mapping.inode != 0) {
      size.mapped_files += resident_[i];
    } else if (mapping.path == "[stack]" || (is_guarded && mapping.writable && !holds_objects[i])) {
      size.stacks += resident_[i];
    } else if (mapping.executable || !mapping.writable) {
      size.other += resident_[i];
    } else {
      data += resident_[i];
      const bool is_arena =
          mapping.path == "[heap]" || mapping.start.value() % kArenaAlignment == 0;
      if (is_arena && !holds_objects[i]) arenas += resident_[i];
    }
  }

  // Memory that was never touched, or is swapped out, makes a heap larger than what is resident.
  const auto take = [&](uint64_t wanted) {
    const uint64_t taken = std::min(wanted, data);
    data -= taken;
    return taken;
  };
  const uint64_t garbage = std::max(owned_bytes(graph, reader), live) - live;
  const MallocUse::Share share = malloc ? malloc->total : MallocUse::Share();
  const uint64_t free = take(share.free_resident_bytes);
  const uint64_t besides_malloc = data - std::min(data, share.in_use_bytes);
  ours += take(tracing_bytes);
  if (const std::optional<uint64_t> mapped = heap.origin().heap_bytes) {
    // First, as the collector has mapped more than it has touched.
    const uint64_t surely = std::min(share.in_use_bytes, data - std::min(data, *mapped));
    size.malloc = free + take(std::max(arenas - std::min(arenas, free), surely));
    size.live_objects = take(live);
    size.garbage_and_free = take(*mapped - std::min(*mapped, live));
    if (malloc) size.anonymous = take(data);
  } else {
    // The objects' buffers are part of what is in use of malloc.
    const uint64_t slots = reader.free_slot_bytes(graph);
    const uint64_t pages = pages_of_objects.value_or(live + garbage + slots);
    if (malloc) size.anonymous = take(besides_malloc - std::min(besides_malloc, pages));
    size.live_objects = take(live);
    size.garbage_and_free = take(garbage);
    size.free_slots = take(slots);
    size.malloc = free + take(malloc ? share.in_use_bytes : data);
    size.free_slots += take(data);  // pages that are wholly empty
    size.garbage_and_free += size.free_slots;
  }
  if (malloc) size.free_in_malloc = free;
  size.other += data + ours;
  return {.resident = size,
          .unreclaimable_bytes = unreclaimable_bytes - std::min(ours, unreclaimable_bytes),
          .injected_bytes = ours,
          .live_bytes = live,
          .garbage_bytes = garbage,
          .heap_bytes = pages_of_objects,
          .in_use_of_malloc = malloc ? std::optional(share.in_use_bytes) : std::nullopt,
          .objects_use_malloc = !heap.origin().heap_bytes};
}

// Where objects never move they can be read afterwards, and a pointer to malloc's memory shows.
bool own_native_memory(const std::vector<NodeId>& objects, const Heap& heap,
                       const Target& target) try {
  constexpr uint64_t kMostWords = 32;
  const HeapGraph& graph = heap.graph();
  if (heap.origin().collector.moves_objects) {
    return std::ranges::any_of(
        objects, [&](NodeId node) { return graph.wraps_native_memory(graph.type(node)); });
  }
  const std::vector<Mapping> mappings = target.mappings();
  const std::vector<bool> holds_objects = holding_objects(mappings, graph);
  const auto is_native = [&](Address word) {
    const Mapping* mapping = find_mapping(mappings, word);
    return mapping != nullptr && mapping->inode == 0 && mapping->writable &&
           !holds_objects[mapping - mappings.data()];
  };
  std::map<TypeId, int> majorities;
  for (const NodeId node : objects) {
    std::vector<Address> words(std::min(graph.bytes(node) / sizeof(Address), kMostWords));
    target.read_some(graph.address(node), std::as_writable_bytes(std::span(words)));
    majorities[graph.type(node)] += std::ranges::any_of(words, is_native) ? 1 : -1;
  }
  return std::ranges::any_of(majorities, [](const auto& type) { return type.second > 0; });
} catch (const Error&) {
  return false;  // it has exited
}

}  // namespace biopsy
