#include "ruby/fibers/heap_fibers.h"

#include <algorithm>
#include <unordered_map>

#include "ruby/vm/heap_pages.h"

namespace biopsy::ruby {
namespace {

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

}  // namespace

std::optional<uint64_t> count_heap_pages(const Memory& memory, const VmRoots& roots) {
  const std::optional<HeapPages> pages = find_heap_pages(memory, roots);
  if (!pages) return std::nullopt;
  return pages->records.size();
}

std::vector<Address> find_objects(const Memory& memory, const VmRoots& roots, ValueType type,
                                  Address klass, Monitor& monitor) {
  const std::optional<HeapPages> pages = find_heap_pages(memory, roots);
  if (!pages) throw Error("the heap's pages were not found.", "Give the object's address.");
  // Every object so far is at a multiple of the smallest slot, as a class shows.
  const uint64_t slot_bytes = klass.value() % 40 == 0 ? 40 : 8;
  std::vector<Address> found;
  for (const uint64_t record : pages->records) {
    monitor.check();
    const Address page = pages->page_of(memory, record);
    const std::vector<uint64_t> words = read_words(memory, page, pages->bytes / 8);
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
  const std::optional<HeapPages> pages = find_heap_pages(memory, roots);
  if (!pages) return std::nullopt;
  const std::vector<uint64_t>& records = pages->records;
  PageScanner scanner(memory, roots);
  for (size_t index = 0; index < records.size(); ++index) {
    monitor.progress("Looking for fibers", index * pages->bytes, records.size() * pages->bytes);
    scanner.scan(pages->page_of(memory, records[index]), pages->bytes);
  }
  return scanner.finish();
}

}  // namespace biopsy::ruby
