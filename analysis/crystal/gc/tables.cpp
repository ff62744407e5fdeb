#include "crystal/gc/tables.h"

#include <algorithm>

namespace biopsy::crystal::gc {
namespace {

constexpr uint64_t kMostGlobalBytes = 256 << 20;
constexpr uint64_t kKeysInAddressSpace = uint64_t{1} << 26;

std::optional<PageIndex::Links> links_of(const Memory& memory, Address index) {
  return memory.try_read<PageIndex::Links>(index + offsetof(PageIndex, links));
}

bool is_lowest_index(const Memory& memory, Address address) {
  const auto links = links_of(memory, address);
  if (!links || links->lower || links->key == 0 || links->key >= kKeysInAddressSpace) return false;
  // The lowest part of the heap may be all free, so the proof can lie in a higher index.
  for (uint64_t last_key = 0; const auto index = memory.try_read<PageIndex>(address);) {
    if (index->links.key <= last_key) return false;
    for (size_t page = 0; page < kPagesOfAnIndex; ++page) {
      if (!index->starts_block(page)) continue;
      const auto header = memory.try_read<BlockHeader>(index->headers[page]);
      if (!header) return false;
      if (header->describes(index->address_of(page))) return true;
    }
    last_key = index->links.key;
    address = index->links.higher;
  }
  return false;
}

// GC_obj_kinds starts with three records that each begin with their kind's free lists, which lie
// side by side in GC_arrays. A record is longer in a build with ENABLE_DISCLAIM.
bool find_free_lists(const std::vector<Address>& words, const Module& module, Tables& tables) {
  constexpr uint64_t kListsBytes = kFreeListsOfAKind * kWordBytes;
  for (const size_t stride : {6, 4}) {
    for (size_t at = 0; at + 2 * stride < words.size(); ++at) {
      const Address pointer_free = words[at];
      if (words[at + stride] != pointer_free - kListsBytes ||
          words[at + 2 * stride] != pointer_free + kListsBytes ||
          module.segment_at(pointer_free) == nullptr) {
        continue;
      }
      tables.free_lists = {pointer_free, words[at + stride], words[at + 2 * stride]};
      return true;
    }
  }
  return false;
}

std::optional<Tables> search(const Memory& memory, const Module& module) {
  std::vector<Address> words;
  for (const Extent globals : globals_of(module)) {
    if (globals.bytes() > kMostGlobalBytes - words.size() * kWordBytes) return std::nullopt;
    const std::vector<Address> more = read_words(memory, globals);
    words.insert(words.end(), more.begin(), more.end());
  }
  Tables tables{.module = &module};
  if (!find_free_lists(words, module, tables)) return std::nullopt;

  std::erase_if(words, [&](Address word) {
    return word.value() < kPageBytes || word.value() % kGranuleBytes != 0 ||
           module.segment_at(word) != nullptr;
  });
  std::sort(words.begin(), words.end());
  words.erase(std::unique(words.begin(), words.end()), words.end());
  const auto index = std::find_if(words.begin(), words.end(),
                                  [&](Address word) { return is_lowest_index(memory, word); });
  if (index == words.end()) return std::nullopt;
  tables.lowest_index = *index;
  return tables;
}

}  // namespace

bool BlockHeader::describes(Address start) const {
  if (is_free() || block != start || object_bytes == 0) return false;
  if (object_bytes <= kLargestSmallObject && object_bytes % kGranuleBytes != 0) return false;
  if (kind == kPointerFree) return descriptor == 0;
  // The descriptor is the length to scan, less a byte of padding where that is a word.
  return kind >= kBuiltInKinds || object_bytes - descriptor <= kGranuleBytes;
}

std::optional<Tables> find_tables(const Memory& memory, const Modules& modules) {
  for (const Module* module : all_modules(modules)) {
    const bool may_hold_it =
        module == modules.executable() || module->path().find("/libgc.") != std::string::npos;
    if (!may_hold_it) continue;
    if (const auto tables = search(memory, *module)) return tables;
  }
  return std::nullopt;
}

Tables require_tables(const Memory& memory, const Modules& modules) {
  if (const auto tables = find_tables(memory, modules)) return *tables;
  throw Error("no Boehm collector of a known layout was found.",
              "Build the program with libgc 8.0 or 8.2, and without -Dgc_none.");
}

}  // namespace biopsy::crystal::gc
