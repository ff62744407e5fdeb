#include "ruby/values/tables.h"

#include <algorithm>
#include <bit>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostSlots = 1 << 18;  // that are read of one table

struct Order {
  uint8_t power;  // of two: how many slots there are
  Address type;
  uint64_t count;
};

// The slots in use.
struct Extent {
  uint64_t start;
  uint64_t bound;
  Address slots;
};

bool agree(const Order& order, const Extent& extent) {
  return order.power <= 40 && extent.start <= extent.bound &&
         extent.bound <= uint64_t{1} << order.power && order.count <= extent.bound - extent.start;
}

// Each slot is a hash, a key and perhaps a value.
Entries read_in_order(const Memory& memory, Address table, Address extent_at, bool has_values,
                      Part part) {
  constexpr uint64_t kDeleted = UINT64_MAX;
  const auto order = memory.read<Order>(table);
  const auto extent = memory.read<Extent>(extent_at);
  const uint64_t used = extent.bound - extent.start;
  if (!agree(order, extent)) throw UnreadableMemory(table);
  Entries entries{.count = order.count};
  const uint64_t wanted = std::min(part.most, order.count);
  for (uint64_t step = 0; step < std::min(used, kMostSlots) && entries.some.size() < wanted;
       ++step) {
    const uint64_t index = part.from_end ? extent.bound - 1 - step : extent.start + step;
    const Address slot = extent.slots + index * (has_values ? 24 : 16);
    if (memory.read<uint64_t>(slot) == kDeleted) continue;
    entries.some.push_back(
        {memory.read<Address>(slot + 8), has_values ? memory.read<Address>(slot + 16) : Address()});
  }
  if (part.from_end) std::ranges::reverse(entries.some);
  return entries;
}

}  // namespace

bool is_table(const Memory& memory, Address table) {
  const auto order = memory.try_read<Order>(table);
  const auto extent = memory.try_read<Extent>(table + sizeof(Order) + sizeof(Address));
  return order && extent && order->type && extent->slots && agree(*order, *extent);
}

Entries read_table(const Memory& memory, Address table, Part part) {
  return read_in_order(memory, table, table + sizeof(Order) + sizeof(Address), true, part);
}

Entries read_set_table(const Memory& memory, Address table, Part part) {
  return read_in_order(memory, table, table + sizeof(Order), false, part);
}

std::optional<IdTable> find_id_table(const Memory& memory, Address table) {
  const auto header = memory.try_read<IdTable>(table);
  const bool is_one = header && (header->capacity == 0 || std::has_single_bit(header->capacity)) &&
                      header->capacity <= kMostSlots && header->count <= header->used &&
                      header->used <= header->capacity;
  return is_one ? header : std::nullopt;
}

std::vector<Entry> read_id_table(const Memory& memory, const IdTable& table) {
  struct Slot {
    uint32_t key;
    Address value;
  };

  if (table.capacity == 0) return {};
  std::vector<Slot> slots(table.capacity);
  memory.read_exactly(table.slots, std::as_writable_bytes(std::span(slots)));
  std::vector<Entry> entries;
  for (const Slot& slot : slots) {
    if (slot.key != 0) entries.push_back({Address(slot.key), slot.value});
  }
  if (entries.size() != table.count) throw UnreadableMemory(table.slots);
  return entries;
}

std::vector<Entry> read_id_table(const Memory& memory, Address table) {
  if (const auto header = find_id_table(memory, table)) return read_id_table(memory, *header);
  throw UnreadableMemory(table);
}

}  // namespace biopsy::ruby
