#include "crystal/values/containers.h"

#include <algorithm>
#include <utility>

namespace biopsy::crystal {

std::optional<std::vector<Address>> read_fiber_deque(const Memory& memory, Address deque,
                                                     uint32_t fiber_type) {
  const auto queue = is_pointer(deque) ? memory.try_read<Deque>(deque) : std::nullopt;
  if (!queue || !queue->is_plausible() || std::cmp_greater(queue->size, kMostFibers)) return {};
  std::vector<Address> fibers;
  for (int64_t index = 0; index < queue->size; ++index) {
    const uint64_t slot = (queue->start + index) % queue->capacity;
    const Address fiber = word_at(memory, queue->buffer + slot * kWord);
    if (!fiber && (index == 0 || index + 1 == queue->size)) continue;  // it is being taken or added
    if (!is_pointer(fiber) || memory.try_read<uint32_t>(fiber) != fiber_type) return {};
    fibers.push_back(fiber);
  }
  return fibers;
}

std::vector<Address> read_array(const Memory& memory, Address array, size_t words_of_an_item,
                                size_t limit) {
  const Object header(memory, array, 3 * kWord);
  const uint32_t size = header.number(4);
  const uint32_t capacity = header.number(8);
  if (!header.has_type() || size > capacity || !is_pointer(header[16])) return {};
  std::vector<Address> words(std::min<size_t>(size, limit) * words_of_an_item);
  words.resize(memory.read_some(header[16], std::as_writable_bytes(std::span(words))) / kWord);
  return words;
}

// A node has one predecessor, so the walk cannot come back to any but the first.
std::vector<Address> read_ring(const Memory& memory, Address head) {
  std::vector<Address> nodes;
  Address node = head;
  do {
    const Address next = word_at(memory, node + kWord);
    if (!next || word_at(memory, next) != node || nodes.size() == kMostFibers) return {};
    nodes.push_back(node);
    node = next;
  } while (node != head);
  return nodes;
}

}  // namespace biopsy::crystal
