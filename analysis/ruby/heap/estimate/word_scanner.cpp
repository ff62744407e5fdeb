#include "ruby/heap/estimate/word_scanner.h"

#include <algorithm>

#include "ruby/heap/estimate/plain_objects.h"
#include "ruby/vm/heap_pages.h"

namespace biopsy::ruby {
namespace {

constexpr uint64_t kWordsAtOnce = 3 * uint64_t{2048};  // whole entries of a table
constexpr uint64_t kLargestSharedBlock = 4096;
constexpr uint64_t kLongestRange = 256 << 20;
constexpr uint64_t kMeanRounding = 4;  // of a block whose size is a whole number of words

}  // namespace

WordScanner::WordScanner(HeapView& view, const SlotIndex& index, Monitor& monitor)
    : view_(view),
      index_(index),
      monitor_(monitor),
      usable_bytes_(native::find_blocks(view.target(), view.memory(), view.modules(), monitor)),
      first_blocks_(index.records()) {
  first_blocks_.push_back(view.roots().vm.value());
  index.for_each_object([&](Address object, std::span<const uint64_t> slot) {
    try {
      if (const std::optional<PlainObject> plain = measure_plain(view, object, slot[0])) {
        if (plain->storage) first_blocks_.push_back(plain->storage.value());
      } else if ((slot[0] & slots::kTypeMask) == slots::kData) {
        first_blocks_.push_back(view.objects().data(object).value());
      }
    } catch (const UnreadableMemory&) {
      return;
    }
  });
  std::ranges::sort(first_blocks_);
}

uint64_t WordScanner::block_bytes(Address start) const {
  const uint64_t bytes = may_be_pointer(start.value()) ? usable_bytes_(start) : 0;
  return bytes - std::min(bytes, kMeanRounding);
}

// A frame or a block points into its environment, which has its own address in the next word.
bool WordScanner::add_if_object(uint64_t word, std::vector<uint64_t>& words) const {
  if (!index_.is_object(word)) {
    const uint64_t scope = word & ~3ULL;
    if (!may_be_pointer(scope) || index_.is_in_a_page(scope)) return false;
    const Mapping* mapping = find_mapping(view_.modules().mappings(), Address(scope));
    if (mapping == nullptr || !mapping->writable) return false;
    word = view_.memory().try_read<uint64_t>(Address(scope + 8)).value_or(0);
    if (!index_.is_object(word) || !slots::is_imemo(view_(word), slots::kEnvironment) ||
        view_(word + slots::kBody) != scope) {
      return false;
    }
  }
  words.push_back(word | slots::kGuess);
  return true;
}

void WordScanner::scan_range(Address start, Address end, std::vector<uint64_t>& words) const {
  if (end < start || end - start > kLongestRange) return;
  for (Address at = start - start.value() % 8; at < end; at = at + kWordsAtOnce * 8) {
    const std::vector<uint64_t> some =
        read_words(view_.memory(), at, std::min(kWordsAtOnce, (end - at) / 8));
    index_.count_words(some.size() + 1);
    for (const uint64_t word : some) add_if_object(word, words);
  }
}

// A block is entered from the first object that leads to it, and never if another slot points at
// it. Only the small blocks of an object's own are entered again, as where two wrap one struct.
uint64_t WordScanner::scan(std::span<const uint64_t> first, const Reach& reach,
                           std::vector<uint64_t>& words) {
  struct Block {
    Address start;
    uint64_t bytes = 0;
    int depth = 0;
    bool is_entries = false;
  };
  std::vector<Block> left;
  uint64_t total = 0;
  const auto look_at = [&](uint64_t word, int depth) {
    if (add_if_object(word, words)) return;
    if (depth >= reach.depth || !may_be_pointer(word) || index_.is_in_a_page(word)) return;
    const bool is_own = depth == 0 && reach.owns_first_blocks;
    if (!is_own && std::ranges::binary_search(first_blocks_, word)) return;
    const Address start(word);
    const uint64_t bytes = usable_bytes_(start);
    if (bytes == 0 || bytes > reach.largest_block) return;
    const bool is_new = take(start);
    if (!is_new && !(is_own && bytes <= kLargestSharedBlock)) return;
    // The room past a table's last entry is full of what was freed.
    if (bytes >= kTableBytes && bytes <= kLargestTableHeader && is_table(view_.memory(), start) &&
        usable_bytes_(Address(view_(word + 48))) >= uint64_t{24} << view_(word) % 64) {
      const slots::Run entries = slots::entries_of_table(word, view_);
      if (is_new) total += measure_table(view_, word).outside_bytes;
      left.push_back({Address(entries.start), entries.count * 24, depth + 1, true});
      return;
    }
    if (is_new) total += bytes - std::min(bytes, kMeanRounding);
    left.push_back({start, bytes, depth + 1});
  };
  for (const uint64_t word : first) look_at(word, 0);
  for (size_t next = 0; next < left.size(); ++next) {
    const Block block = left[next];
    for (uint64_t at = 0; at < block.bytes / 8; at += kWordsAtOnce) {
      if (at > 0 || next % 1024 == 1023) monitor_.check();
      const std::vector<uint64_t> some = read_words(view_.memory(), block.start + at * 8,
                                                    std::min(kWordsAtOnce, block.bytes / 8 - at));
      if (some.empty()) break;
      for (size_t index = 0; index < some.size(); ++index) {
        const bool is_deleted = block.is_entries && some[index - index % 3] == UINT64_MAX;
        if (!is_deleted) look_at(some[index], block.depth);
      }
    }
  }
  return total;
}

}  // namespace biopsy::ruby
