#include "crystal/gc/thread_lists.h"

#include <algorithm>
#include <map>
#include <unordered_set>

namespace biopsy::crystal::gc {
namespace {

constexpr size_t kListsOfAKind = 25;  // TINY_FREELISTS: by size, in granules
constexpr size_t kLists = 2 * kListsOfAKind;

// `struct GC_Thread_Rep`. Releases and options differ in how much comes before the lists.
constexpr size_t kLeastWordsBeforeLists = 8;
constexpr size_t kMostWordsBeforeLists = 16;
struct Record {
  Address next;
  Address pthread;
  std::array<Address, kMostWordsBeforeLists + kLists> rest;
};

// An entry is null, a count of the allocations that were made without a list, or a list.
bool is_list(Address entry) {
  return entry.value() > kPageBytes;
}

bool are_lists(std::span<const Address> entries, const Blocks& blocks) {
  for (size_t at = 0; at < kLists; ++at) {
    if (!is_list(entries[at])) continue;
    const Block* block = blocks.block_of(entries[at]);
    if (block == nullptr || block->kind != at / kListsOfAKind ||
        block->object_bytes != std::max<size_t>(at % kListsOfAKind, 1) * kGranuleBytes) {
      return false;
    }
  }
  return std::count(entries.begin(), entries.end(), Address()) < std::ssize(entries) / 2;
}

void add_lists(const Record& record, const Blocks& blocks, std::vector<Address>& lists) {
  // A window that starts too early may fit too, and miss the last lists, so every fit counts.
  for (size_t at = kLeastWordsBeforeLists; at <= kMostWordsBeforeLists; ++at) {
    const auto entries = std::span(record.rest).subspan(at, kLists);
    if (are_lists(entries, blocks)) std::ranges::copy_if(entries, back_inserter(lists), is_list);
  }
}

}  // namespace

std::vector<Address> find_thread_lists(const Memory& memory, const Blocks& blocks,
                                       const std::vector<Thread>& threads) {
  std::map<Address, const Registers*> pointers;
  for (const Thread& thread : threads)
    pointers[thread.registers.thread_pointer()] = &thread.registers;
  const auto is_pthread = [&](Address word) {
    const auto above = pointers.lower_bound(word);
    return above != pointers.end() && above->second->has_pthread(word);
  };

  // The first record is a global. The others are objects, in a hash table that is one.
  std::vector<Address> candidates;
  const auto add_if_object = [&](Address word) {
    if (word && blocks.object_at(word) == word && blocks.bytes_of(word) >= sizeof(Record) / 2) {
      candidates.push_back(word);
    }
  };
  for (const Extent globals : globals_of(*blocks.tables().module)) {
    const std::vector<Address> words = read_words(memory, globals);
    for (size_t at = 0; at < words.size(); ++at) {
      add_if_object(words[at]);
      if (!is_pthread(words[at])) continue;
      candidates.push_back(globals.start + at * kWordBytes - offsetof(Record, pthread));
    }
  }

  std::vector<Address> lists;
  std::unordered_set<Address> seen;
  while (!candidates.empty()) {
    const Address at = candidates.back();
    candidates.pop_back();
    const auto record = seen.insert(at).second ? memory.try_read<Record>(at) : std::nullopt;
    if (!record) continue;
    if (is_pthread(record->pthread)) add_lists(*record, blocks, lists);
    add_if_object(record->next);  // a thread that has ended keeps its place until it is joined
  }
  return lists;
}

}  // namespace biopsy::crystal::gc
