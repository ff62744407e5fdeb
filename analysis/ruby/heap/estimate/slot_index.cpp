#include "ruby/heap/estimate/slot_index.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "ruby/vm/heap_pages.h"

namespace biopsy::ruby {
namespace {

constexpr uint64_t kLeastSlot = 40;
constexpr uint64_t kLargestMapping = uint64_t{1} << 40;
constexpr uint64_t kMostReads = 4;  // of each word, on average

}  // namespace

// A page's record starts with its count of slots, which from Ruby 3.1 on follows their size. It may
// point at the page itself before it points at the first slot.
SlotIndex::SlotIndex(HeapView& view, Monitor& monitor) : view_(view), monitor_(monitor) {
  const Memory& memory = view.memory();
  std::optional<HeapPages> list = find_heap_pages(memory, view.roots());
  if (!list) {
    throw Error(fmt::format("the pages of Ruby's heap were not found in {}.", view.target().name()),
                "If it is a core, see that it is whole.");
  }
  page_bytes_ = list->bytes;
  for (const Mapping& mapping : view.modules().mappings()) {
    if (mapping.writable) words_left_ += std::min(mapping.size(), kLargestMapping) / 8 * kMostReads;
  }
  const bool has_size = view.ruby().is_at_least(3, 1);
  for (const uint64_t record : list->records) {
    const auto counts = memory.try_read<std::array<uint16_t, 2>>(Address(record));
    const auto starts =
        memory.try_read<std::array<uint64_t, 2>>(Address(record + list->back_pointer));
    if (!counts || !starts) throw damaged(Address(record));
    const Page page{Address((*starts)[(*starts)[0] % page_bytes_ == 0 ? 1 : 0]),
                    has_size ? (*counts)[0] : kLeastSlot, (*counts)[has_size ? 1 : 0]};
    if (page.slots == 0) continue;  // an empty one that is kept for later
    if (page.slot_bytes < kLeastSlot || page.slot_bytes % 8 != 0 ||
        page.first.value() % page_bytes_ + page.slots * page.slot_bytes > page_bytes_ ||
        !numbers_.try_emplace(page.first.value() / page_bytes_).second) {
      throw damaged(page.first);
    }
    pages_.push_back(page);
  }
  records_ = std::move(list->records);
  records_.push_back(list->collector.value());
  std::ranges::sort(pages_, {}, &Page::first);
  for (uint32_t number = 0; number < pages_.size(); ++number) {
    Page& page = pages_[number];
    numbers_[page.first.value() / page_bytes_] = number;
    page.earlier_slots = is_taken_.size();
    is_taken_.resize(is_taken_.size() + page.slots);
  }
  for_each_object([&](Address object, std::span<const uint64_t> /*slot*/) {
    const Page& page = pages_[numbers_[object.value() / page_bytes_]];
    is_taken_[page.earlier_slots + (object - page.first) / page.slot_bytes] = true;
  });
}

Error SlotIndex::damaged(Address page) const {
  return Error(fmt::format("Ruby's heap in {} is damaged or missing at {}.", view_.target().name(),
                           to_string(page)),
               "If it is a core, see that it is whole. `fibers` may still work.");
}

bool SlotIndex::is_object(uint64_t word) const {
  const auto number = numbers_.find(word / page_bytes_);
  if (number == numbers_.end()) return false;
  const Page& page = pages_[number->second];
  const uint64_t offset = Address(word) - page.first;
  return offset % page.slot_bytes == 0 && offset / page.slot_bytes < page.slots &&
         is_taken_[page.earlier_slots + offset / page.slot_bytes];
}

void SlotIndex::check_not_moved(uint64_t word) const {
  if (!is_in_a_page(word) ||
      static_cast<uint64_t>(view_.objects().type_of(Address(word))) != slots::kMoved) {
    return;
  }
  throw Error(fmt::format("Ruby was in the middle of compacting its heap in {}, so its references "
                          "lead to where objects no longer are.",
                          view_.target().name()),
              "Take another core, or use -p PID.");
}

void SlotIndex::count_words(uint64_t count) const {
  if (count > std::exchange(words_left_, words_left_ - std::min(words_left_, count))) {
    throw Error(
        fmt::format("Ruby's heap in {} is damaged: its objects claim more memory than it has.",
                    view_.target().name()),
        "`fibers` may still work.");
  }
}

void SlotIndex::for_each_object(
    const std::function<void(Address, std::span<const uint64_t>)>& visit) const {
  for (const Page& page : pages_) {
    monitor_.progress("reading the heap", (&page - pages_.data()) * page_bytes_,
                      pages_.size() * page_bytes_);
    const uint64_t stride = page.slot_bytes / 8;
    const std::vector<uint64_t> words = read_words(view_.target(), page.first, page.slots * stride);
    if (words.size() != page.slots * stride) throw damaged(page.first);
    for (uint64_t at = 0; at < words.size(); at += stride) {
      const uint64_t type = words[at] & slots::kTypeMask;
      if (type == 0 || type == slots::kMoved) continue;
      visit(page.first + at * 8, std::span(words).subspan(at, stride));
    }
  }
}

}  // namespace biopsy::ruby
