#include "workflows/leaks/resident_size.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/numbers.h"
#include "base/text.h"
#include "heap/queries/holders.h"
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

uint64_t all_bytes(const HeapGraph& graph) {
  uint64_t bytes = 0;
  for (NodeId node = 0; node < graph.object_count(); ++node) bytes += graph.bytes(node);
  return bytes;
}

}  // namespace

std::optional<ResidentSize> explain_resident_size(const Runtime& runtime, Target& target,
                                                  const Heap& heap, Monitor& monitor) {
  const auto* process = dynamic_cast<const LiveProcess*>(&target);
  if (process == nullptr || !target.is_live()) return std::nullopt;
  const std::string smaps =
      read_whole_file(fmt::format("/proc/{}/smaps", process->pid())).value_or("");
  const std::vector<Mapping> mappings = parse_mappings(smaps);
  const std::vector<uint64_t> resident = resident_bytes(smaps);
  if (mappings.empty() || mappings.size() != resident.size()) return std::nullopt;

  const HeapGraph& graph = heap.graph();
  const std::vector<bool> holds_objects = holding_objects(mappings, graph);
  ResidentSize size;
  uint64_t data = 0;    // the collector's and malloc's, whose mappings the kernel may join
  uint64_t arenas = 0;  // the part of it that is shaped like malloc's, and has no objects
  for (size_t i = 0; i < mappings.size(); ++i) {
    const Mapping& mapping = mappings[i];
    const bool is_guarded = i > 0 && is_guard_of(mappings[i - 1], mapping);
    if (mapping.inode != 0) {
      size.mapped_files += resident[i];
    } else if (mapping.path == "[stack]" || (is_guarded && mapping.writable && !holds_objects[i])) {
      size.stacks += resident[i];
    } else if (mapping.executable || !mapping.writable) {
      size.other += resident[i];
    } else {
      data += resident[i];
      const bool is_arena =
          mapping.path == "[heap]" || mapping.start.value() % kArenaAlignment == 0;
      if (is_arena && !holds_objects[i]) arenas += resident[i];
    }
  }

  // Memory that was never touched, or is swapped out, makes a heap larger than what is resident.
  const auto take = [&](uint64_t wanted) {
    const uint64_t taken = std::min(wanted, data);
    data -= taken;
    return taken;
  };
  const uint64_t live = Holders(graph, monitor).reachable_bytes();
  if (const std::optional<uint64_t> mapped = heap.origin().heap_bytes) {
    size.malloc = take(arenas);  // first, as the collector has mapped more than it has touched
    size.live_objects = take(live);
    size.garbage_and_free = take(*mapped - std::min(*mapped, live));
  } else {
    const uint64_t free_slots = runtime.require<HeapReader>(target).free_slot_bytes(graph);
    size.live_objects = take(live);
    size.garbage_and_free = take(all_bytes(graph) - live + free_slots);
    size.malloc = take(data);  // a collector that maps no heap of its own lives on malloc
  }
  size.other += data;
  return size;
}

}  // namespace biopsy
