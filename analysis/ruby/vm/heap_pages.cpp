#include "ruby/vm/heap_pages.h"

#include <algorithm>

#include "ruby/values/objects.h"

// The collector's structs differ even between patch releases, so they are recognized by shape: a
// page is aligned to its size, and starts with a pointer to a record that points back at it.
namespace biopsy::ruby {
namespace {

// With the one record of that object's page.
std::optional<HeapPages> shape_of_page(const Memory& memory, Address object, uint64_t bytes) {
  constexpr uint64_t kLatestFirstSlot = 1024;
  const Address page = object - object.value() % bytes;
  const uint64_t record = memory.try_read<uint64_t>(page).value_or(0);
  const std::vector<uint64_t> members = read_words(memory, Address(record), 12);
  for (size_t index = 0; index < members.size(); ++index) {
    if (Address(members[index]) - page < kLatestFirstSlot) return {{bytes, index * 8, {record}}};
  }
  return std::nullopt;
}

// Empty unless `list` holds the records of pages, the known one among them.
std::vector<uint64_t> records_at(const Memory& memory, const HeapPages& known, Address list,
                                 uint64_t count) {
  constexpr uint64_t kMostPages = 1 << 23;
  if (count == 0 || count > kMostPages) return {};
  // Both ends, or any number that happens to follow a list would pass for its length.
  for (const uint64_t index : {uint64_t{0}, count - 1}) {
    const auto record = memory.try_read<uint64_t>(list + index * 8);
    if (!record || memory.try_read<uint64_t>(known.page_of(memory, *record)) != record) return {};
  }
  std::vector<uint64_t> records = read_words(memory, list, count);
  if (std::ranges::find(records, known.records.front()) == records.end()) return {};
  return records;
}

// The list is a pointer and then a count, or a pointer to a count, a capacity and the items.
std::vector<uint64_t> records_in(const Memory& memory, const HeapPages& known, Address objspace) {
  const std::vector<uint64_t> members = read_words(memory, objspace, 512);
  for (size_t index = 0; index + 1 < members.size(); ++index) {
    const Address list(members[index]);
    const auto first = list.value() > 0xffff ? memory.try_read<uint64_t>(list) : std::nullopt;
    if (!first) continue;
    std::vector<uint64_t> records = records_at(memory, known, list, members[index + 1]);
    if (records.empty()) records = records_at(memory, known, list + 16, *first);
    if (!records.empty()) return records;
  }
  return {};
}

}  // namespace

std::vector<uint64_t> read_words(const Memory& memory, Address start, size_t count) {
  std::vector<uint64_t> words(count);
  words.resize(memory.read_some(start, std::as_writable_bytes(std::span(words))) / 8);
  return words;
}

Address HeapPages::page_of(const Memory& memory, uint64_t record) const {
  const uint64_t slot = memory.try_read<uint64_t>(Address(record) + back_pointer).value_or(0);
  return Address(slot - slot % bytes);
}

std::optional<HeapPages> find_heap_pages(const Memory& memory, const VmRoots& roots) {
  constexpr uint64_t kLargePage = 1 << 16;
  const Layout& at = roots.layout;
  const Objects objects(memory, at);
  const Address object =
      objects.pointer(objects.pointer(roots.vm, at.vm_main_thread), at.thread_self);

  // Patch releases add members to the VM, so the neighbours of the expected one are tried too.
  for (const int64_t shift : {0, -8, 8, -16, 16, -24, 24, -32, 32}) {
    const auto objspace = memory.try_read<uint64_t>(roots.vm + at.vm_objspace + shift);
    // The smaller size comes first, as one small page in four is aligned like a large one.
    for (const uint64_t bytes : {kLargePage / 4, kLargePage}) {
      std::optional<HeapPages> pages = shape_of_page(memory, object, bytes);
      if (!pages || !objspace) continue;
      pages->records = records_in(memory, *pages, Address(*objspace));
      if (pages->records.empty()) continue;
      // The first quarter of a large page passes for a small one; but then all are aligned as
      // large.
      const auto some =
          std::span(pages->records).first(std::min<size_t>(pages->records.size(), 32));
      const bool are_large = std::ranges::all_of(some, [&](uint64_t record) {
        return pages->page_of(memory, record).value() % kLargePage == 0;
      });
      if (are_large) pages->bytes = kLargePage;
      pages->collector = Address(*objspace);
      return pages;
    }
  }
  return std::nullopt;
}

}  // namespace biopsy::ruby
