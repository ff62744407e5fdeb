#include "ruby/fibers/heap_fibers.h"

#include <algorithm>
#include <unordered_map>

#include "ruby/values/objects.h"

namespace biopsy::ruby {
namespace {

// The collector's structs differ even between patch releases, so they are recognized by shape: a
// page is aligned to its size, and starts with a pointer to a record that points back at it.
struct PageShape {
  uint64_t bytes = 0;
  uint64_t back_pointer = 0;  // where in the record
  uint64_t known_record = 0;
};

std::vector<uint64_t> read_words(const Memory& memory, Address start, size_t count) {
  std::vector<uint64_t> words(count);
  words.resize(memory.read_some(start, std::as_writable_bytes(std::span(words))) / 8);
  return words;
}

std::optional<PageShape> shape_of_page(const Memory& memory, Address object, uint64_t bytes) {
  constexpr uint64_t kLatestFirstSlot = 1024;
  const Address page = object - object.value() % bytes;
  const uint64_t record = memory.try_read<uint64_t>(page).value_or(0);
  const std::vector<uint64_t> members = read_words(memory, Address(record), 12);
  for (size_t index = 0; index < members.size(); ++index) {
    if (Address(members[index]) - page < kLatestFirstSlot) return {{bytes, index * 8, record}};
  }
  return std::nullopt;
}

Address page_of(const Memory& memory, const PageShape& shape, uint64_t record) {
  const uint64_t slot = memory.try_read<uint64_t>(Address(record) + shape.back_pointer).value_or(0);
  return Address(slot - slot % shape.bytes);
}

// Empty unless `list` holds the records of pages, the known one among them.
std::vector<uint64_t> records_at(const Memory& memory, const PageShape& shape, Address list,
                                 uint64_t count) {
  constexpr uint64_t kMostPages = 1 << 23;
  if (count == 0 || count > kMostPages) return {};
  // Both ends, or any number that happens to follow a list would pass for its length.
  for (const uint64_t index : {uint64_t{0}, count - 1}) {
    const auto record = memory.try_read<uint64_t>(list + index * 8);
    if (!record || memory.try_read<uint64_t>(page_of(memory, shape, *record)) != record) return {};
  }
  std::vector<uint64_t> records = read_words(memory, list, count);
  if (std::find(records.begin(), records.end(), shape.known_record) == records.end()) return {};
  return records;
}

// The list is a pointer and then a count, or a pointer to a count, a capacity and the items.
std::vector<uint64_t> records_in(const Memory& memory, const PageShape& shape, Address objspace) {
  const std::vector<uint64_t> members = read_words(memory, objspace, 512);
  for (size_t index = 0; index + 1 < members.size(); ++index) {
    const Address list(members[index]);
    const auto first = list.value() > 0xffff ? memory.try_read<uint64_t>(list) : std::nullopt;
    if (!first) continue;
    std::vector<uint64_t> records = records_at(memory, shape, list, members[index + 1]);
    if (records.empty()) records = records_at(memory, shape, list + 16, *first);
    if (!records.empty()) return records;
  }
  return {};
}

class PageScanner {
 public:
  PageScanner(const Memory& memory, const VmRoots& roots)
      : objects_(memory, roots.layout), library_(*roots.library) {}

  // Every word is tried as the start of an object, so the sizes of slots do not matter.
  void scan(Address page, uint64_t bytes) {
    const Layout& at = objects_.layout();
    const std::vector<uint64_t> words = read_words(objects_.memory(), page, bytes / 8);
    const size_t type_word = at.data_type / 8;
    for (size_t index = 1; index + type_word < words.size(); ++index) {
      if (static_cast<ValueType>(words[index] & kValueTypeMask) != ValueType::kData) continue;
      const Type type = type_at(Address(words[index + type_word] & ~uint64_t{1}));
      const Address object = page + index * 8;
      if (type == Type::kQueue) found_.queues.push_back(object);
      if (type != Type::kFiber) continue;
      const Memory& memory = objects_.memory();
      const Address fiber(memory.try_read<uint64_t>(object + at.data_pointer).value_or(0));
      if (memory.try_read<uint64_t>(fiber + at.fiber_self) == object.value()) {
        found_.fibers.push_back(fiber);
      }
    }
  }

  HeapFibers finish() {
    std::vector<Address>& fibers = found_.fibers;
    std::sort(fibers.begin(), fibers.end());
    fibers.erase(std::unique(fibers.begin(), fibers.end()), fibers.end());
    return std::move(found_);
  }

 private:
  enum class Type : uint8_t { kOther, kFiber, kQueue };

  Type type_at(Address type) {
    if (library_.segment_at(type) == nullptr) return Type::kOther;
    const auto [entry, is_new] = types_.try_emplace(type, Type::kOther);
    if (is_new) {
      const Address text(objects_.memory().try_read<uint64_t>(type).value_or(0));
      const std::string name = objects_.memory().read_c_string(text, 24);
      if (name == "fiber") entry->second = Type::kFiber;
      if (is_queue_type(name)) entry->second = Type::kQueue;
    }
    return entry->second;
  }

  Objects objects_;
  const Module& library_;
  std::unordered_map<Address, Type> types_;
  HeapFibers found_;
};

struct Pages {
  PageShape shape;
  std::vector<uint64_t> records;
};

std::optional<Pages> find_pages(const Memory& memory, const VmRoots& roots) {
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
      auto shape = shape_of_page(memory, object, bytes);
      if (!shape || !objspace) continue;
      std::vector<uint64_t> records = records_in(memory, *shape, Address(*objspace));
      if (records.empty()) continue;
      // The first quarter of a large page passes for a small one; but then all are aligned as
      // large.
      const auto some = std::span(records).first(std::min<size_t>(records.size(), 32));
      const bool are_large = std::all_of(some.begin(), some.end(), [&](uint64_t record) {
        return page_of(memory, *shape, record).value() % kLargePage == 0;
      });
      if (are_large) shape->bytes = kLargePage;
      return Pages{*shape, std::move(records)};
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<uint64_t> count_heap_pages(const Memory& memory, const VmRoots& roots) {
  const std::optional<Pages> pages = find_pages(memory, roots);
  if (!pages) return std::nullopt;
  return pages->records.size();
}

std::vector<Address> find_objects(const Memory& memory, const VmRoots& roots, ValueType type,
                                  Address klass, Monitor& monitor) {
  const std::optional<Pages> pages = find_pages(memory, roots);
  if (!pages) throw Error("the heap's pages were not found.", "Give the object's address.");
  // Every object so far is at a multiple of the smallest slot, as a class shows.
  const uint64_t slot_bytes = klass.value() % 40 == 0 ? 40 : 8;
  std::vector<Address> found;
  for (const uint64_t record : pages->records) {
    monitor.check();
    const Address page = page_of(memory, pages->shape, record);
    const std::vector<uint64_t> words = read_words(memory, page, pages->shape.bytes / 8);
    for (size_t index = 1; index + 1 < words.size(); ++index) {
      if (words[index + 1] == klass.value() && (page + index * 8).value() % slot_bytes == 0 &&
          static_cast<ValueType>(words[index] & kValueTypeMask) == type) {
        found.push_back(page + index * 8);
      }
    }
  }
  return found;
}

std::optional<HeapFibers> find_heap_fibers(const Memory& memory, const VmRoots& roots,
                                           Monitor& monitor) {
  const std::optional<Pages> pages = find_pages(memory, roots);
  if (!pages) return std::nullopt;
  const auto& [shape, records] = *pages;
  PageScanner scanner(memory, roots);
  for (size_t index = 0; index < records.size(); ++index) {
    monitor.progress("Looking for fibers", index * shape.bytes, records.size() * shape.bytes);
    scanner.scan(page_of(memory, shape, records[index]), shape.bytes);
  }
  return scanner.finish();
}

}  // namespace biopsy::ruby
