#include "ruby/heap/free_slots.h"

#include <algorithm>
#include <unordered_map>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kSlotPageBytes = 16 << 10;  // Ruby's pages are this, or a multiple
constexpr uint64_t kLargestSlot = 640;

}  // namespace

// A page's slots are of one size, which its smallest object shows.
uint64_t free_slot_bytes(const HeapGraph& graph) {
  struct Page {
    uint64_t objects = 0;
    uint64_t slot_bytes = kLargestSlot;
  };
  std::unordered_map<uint64_t, Page> pages;
  for (NodeId node = 0; node < graph.object_count(); ++node) {
    Page& page = pages[graph.address(node).value() / kSlotPageBytes];
    ++page.objects;
    if (graph.bytes(node) > 0) page.slot_bytes = std::min(page.slot_bytes, graph.bytes(node));
  }
  uint64_t bytes = 0;
  for (const auto& [number, page] : pages) {
    bytes += kSlotPageBytes - std::min(kSlotPageBytes, page.objects * page.slot_bytes);
  }
  return bytes;
}

}  // namespace biopsy::ruby
