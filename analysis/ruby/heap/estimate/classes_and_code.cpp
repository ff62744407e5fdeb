#include "ruby/heap/estimate/classes_and_code.h"

#include <algorithm>

#include "ruby/heap/estimate/plain_objects.h"
#include "ruby/vm/heap_pages.h"

namespace biopsy::ruby {
namespace {

constexpr uint64_t kMostEntries = 1 << 24;

// The caches of one method's calls: their room and count, the method, and then pairs. Ruby 4.0 has
// those in the same block. A constant's record is a flag, a line, its value and its file instead.
uint64_t guess_record(HeapView& view, WordScanner& scanner, Address record,
                      std::vector<uint64_t>& words) {
  struct Record {
    uint32_t room, count;
    Address method, pairs;
  };
  const Objects& objects = view.objects();
  const auto found = view.memory().try_read<Record>(record);
  if (!found) return 0;
  if (!objects.is_imemo(found->method, view.layout().imemo_method)) {
    if (objects.type_of(found->pairs) == ValueType::kString) {
      scanner.add_if_object(found->pairs.value(), words);
    }
    return 0;
  }
  if (found->count > found->room || found->room > kMostEntries) return 0;
  scanner.add_if_object(found->method.value(), words);
  const bool is_inside = view.ruby().is_at_least(4, 0);
  const Address pairs = is_inside ? record + 16 : found->pairs;
  scanner.scan_range(pairs, pairs + uint64_t{found->count} * 16, words);
  return (is_inside ? 16 : sizeof(Record)) + uint64_t{found->room} * 16;
}

// Its name and what it is the singleton of are read by their places.
bool is_held_by_modules(ValueType type) {
  return type == ValueType::kClass || type == ValueType::kModule ||
         type == ValueType::kIncludedModule || type == ValueType::kImemo ||
         type == ValueType::kData;
}

}  // namespace

std::optional<uint64_t> guess_id_table(HeapView& view, WordScanner& scanner, Address table,
                                       std::vector<uint64_t>& words) {
  constexpr uint64_t kHeaderBytes = 24;
  const auto header = find_id_table(view.memory(), table);
  if (!header) return std::nullopt;
  uint64_t bytes = kHeaderBytes + header->bytes_of_slots();
  // Stale pointers lead to its slots and records too.
  scanner.take(header->slots);
  for (const Entry& entry : read_id_table(view.memory(), *header)) {
    if (!scanner.add_if_object(entry.value.value(), words) && may_be_pointer(entry.value.value())) {
      scanner.take(entry.value);
      bytes += guess_record(view, scanner, entry.value, words);
    }
  }
  return bytes;
}

uint64_t guess_module(HeapView& view, WordScanner& scanner, std::span<const uint64_t> slot,
                      std::vector<uint64_t>& words) {
  constexpr uint64_t kLargestExtension = 256;
  const Layout& at = view.layout();
  const bool is_included =
      static_cast<ValueType>(slot[0] & kValueTypeMask) == ValueType::kIncludedModule;
  std::vector<uint64_t> members(slot.begin() + 2, slot.end());
  if (at.class_variables != kAbsent && at.class_path == kAbsent)
    members.pop_back();  // 3.2's is stale
  uint64_t bytes = 0;
  Address extension;
  if (at.class_extension_pointer != kAbsent) {
    extension = Address(slot[at.class_extension_pointer / 8]);
    const uint64_t size = std::min(scanner.block_bytes(extension), kLargestExtension);
    std::ranges::copy(read_words(view.memory(), extension, (size + 7) / 8),
                      std::back_inserter(members));
    if (!is_included) bytes = size;
  }
  if (at.class_variables != kAbsent && !is_included) {
    bytes += scanner.block_bytes(Address(slot[(at.class_bytes + at.class_variables) / 8]));
  }
  if (at.class_path != kAbsent && !is_included) {
    const size_t name = (at.class_bytes + at.class_path) / 8;
    if (name < slot.size()) scanner.add_if_object(slot[name], words);
    const size_t attached = (at.class_bytes + at.class_attached) / 8;
    if (attached < slot.size() && (slot[0] & at.singleton_flag) != 0) {
      scanner.add_if_object(slot[attached], words);
    }
  }
  for (const uint64_t member : members) try {
      const Address table(member);
      if (scanner.is_object(member)) {
        const bool is_parent = member == members.front();
        if (is_parent ||
            (is_held_by_modules(view.objects().type_of(table)) && !(is_included && extension))) {
          scanner.add_if_object(member, words);
        }
        continue;
      }
      const uint64_t size = scanner.block_bytes(table);
      if (size == 0 || size > kLargestTableHeader || !scanner.take(table)) continue;
      if (at.class_variable_table != kAbsent && size + 8 > kTableBytes) {
        if (is_included || !is_table(view.memory(), table)) continue;
        // Ruby counts the table of its variables twice.
        const bool is_twice = table == view.objects().pointer(extension, at.class_variable_table);
        bytes += measure_table(view, member).outside_bytes * (is_twice ? 2 : 1);
      } else {
        bytes += guess_id_table(view, scanner, table, words).value_or(0);
      }
    } catch (const UnreadableMemory&) {
      continue;  // it only looked like a table
    }
  return bytes;
}

// In a body, the names of the locals are followed by the handlers, two other bodies, the caches of
// constants and the calls. Before Ruby 3.0 neither of those last holds anything.
uint64_t guess_code(HeapView& view, WordScanner& scanner, Address code,
                    std::vector<uint64_t>& words) {
  constexpr int64_t kKeywords = 56;
  constexpr uint64_t kHandlerBytes = 32, kLargestBody = 1024;
  const Objects& objects = view.objects();
  const Layout& at = view.layout();
  const Address body = objects.pointer(code, at.iseq_body);
  const auto count = [&](Address base, int64_t offset) {
    return std::min<uint64_t>(objects.number<uint32_t>(base, offset), kMostEntries);
  };
  const auto scan = [&](Address start, uint64_t bytes) {
    scanner.scan_range(start, start + bytes, words);
    return bytes;
  };
  scan(code + 8, 8);  // its wrapper
  uint64_t bytes = scan(body, std::min(scanner.block_bytes(body), kLargestBody));
  if (bytes == 0) return 0;
  bytes += scan(objects.pointer(body, at.body_code), 8 * count(body, at.body_words));
  bytes += count(body, at.body_line_count) * (at.line_entry_bytes + 4);
  bytes += count(body, at.body_local_count) * 8;
  if (view.ruby().is_at_least(3, 2))
    bytes += 16;  // a bit for each word, and the optional arguments
  const int64_t tables = at.body_locals + (view.ruby().is_at_least(4, 0) ? 16 : 8);
  if (const Address handlers = objects.pointer(body, tables)) {
    for (uint64_t index = 0; index < count(handlers, 0); ++index, bytes += kHandlerBytes) {
      for (const int64_t offset : {12, 16}) {  // in most releases the table is packed
        scanner.add_if_object(objects.number(handlers + index * kHandlerBytes, offset), words);
      }
    }
  }
  if (const Address keywords = objects.pointer(body, kKeywords)) {
    const uint64_t optional = count(keywords, 0) - std::min(count(keywords, 0), count(keywords, 4));
    bytes += 32 + scan(objects.pointer(keywords, 24), 8 * optional);
  }
  for (const int64_t offset : {24, 32}) {
    const Address caches = objects.pointer(body, tables + offset);
    const uint64_t size = scanner.block_bytes(caches);
    if (view.ruby().is_at_least(3, 0)) scan(caches, size + 4);
    bytes += size;
    // From Ruby 3.2 on, the cache of a constant has a list of its names.
    if (offset == 24 && view.ruby().is_at_least(3, 2)) bytes += size / 2;
  }
  return bytes;
}

}  // namespace biopsy::ruby
