#include "crystal/heap/scan.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <unordered_map>

#include "base/worker.h"
#include "crystal/heap/batches.h"
#include "crystal/values/strings.h"
#include "heap/graph/hash.h"

namespace biopsy::crystal {
namespace {

using gc::kWordBytes;

// Lets threads that work on batches at once hand in their results in the order of the batches.
class HandInOrder {
 public:
  // False if another thread has given up, so that the turn will never come.
  bool wait_for(size_t batch) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return turn_ == batch || turn_ == kNever; });
    return turn_ == batch;
  }

  void pass_to(size_t batch) {
    const std::lock_guard lock(mutex_);
    turn_ = std::max(turn_, batch);
    changed_.notify_all();
  }

  void give_up() { pass_to(kNever); }

 private:
  static constexpr size_t kNever = SIZE_MAX;

  std::mutex mutex_;
  std::condition_variable changed_;
  size_t turn_ = 0;
};

// Some targets can be read only through a debugger, and so only on its thread.
bool can_read_here(const Memory& memory, Address address) try {
  return memory.try_read<char>(address).has_value();
} catch (const Error&) {
  return false;
}

}  // namespace

// One thread's part in filling Cells. scan() writes only to the cells of its batch, and keeps the
// rest of what it finds for hand_in().
class Scanner {
 public:
  Scanner(const Memory& memory, Cells& cells, const Module& executable, const Classes& classes,
          const HeapColumns& columns)
      : memory_(memory), cells_(cells), classes_(classes), columns_(columns) {
    for (const Module::Segment& segment : executable.segments()) {
      if (segment.executable) code_ = {segment.start, segment.start + segment.size};
    }
  }

  void scan(const Batch& batch) {
    batch.read(memory_, cells_.blocks_.all(), words_);
    link_count_ = text_bytes_ = 0;
    std::span<const Address> rest = words_;
    for (const Batch::Part& part : batch.parts) {
      scan(part, rest.first(part.bytes / kWordBytes));
      rest = rest.subspan(part.bytes / kWordBytes);
    }
  }

  // In the order of the batches.
  void hand_in(const Batch& batch) {
    const size_t first_link = cells_.links_.size();
    if (first_link + link_count_ > UINT32_MAX) {
      throw Error("the heap has more than 4 billion references, which is past biopsy's limit.");
    }
    const Batch::Part& first = batch.parts.front();
    const CellId end = cells_.first_of(batch.parts.back().block + 1);
    for (CellId cell = cells_.first_of(first.block + (first.offset > 0 ? 1 : 0)); cell < end;) {
      cells_.cells_[cell++].first_link += first_link;
    }
    cells_.cells_[cells_.count()].first_link = first_link + link_count_;
    cells_.links_.append(std::span(links_).first(link_count_));
    cells_.texts.append(std::span(texts_).first(text_bytes_));
    cells_.hashes.append(hashes_);
    cells_.long_lengths_.append(long_lengths_);
    for (const auto& [code, link] : new_after_code_) after_code_[code].push_back(first_link + link);
    hashes_.clear();
    long_lengths_.clear();
    new_after_code_.clear();
  }

  // Once every batch has been handed in.
  void finish(Monitor& monitor) {
    for (const CellId cell : large_strings_) {
      monitor.check();
      const Address end = cells_.block(cell).start + sizeof(StringHeader) + cells_.length(cell);
      if (memory_.read<char>(end) != 0) cells_.cells_[cell].type_id = 0;
    }
    // Some linkers put literals among the code; a Slice of one points past its header.
    for (const auto& [code, links] : after_code_) {
      if (read_string(memory_, code, 0) || read_string(memory_, code - sizeof(StringHeader), 0)) {
        continue;
      }
      for (const uint32_t link : links) cells_.links_[link].follows_code = 1;
    }
  }

 private:
  static constexpr size_t kMostWords = Batch::kMostBytes / kWordBytes;

  void scan(const Batch::Part& part, std::span<const Address> all) {
    const gc::Block& block = cells_.blocks_.all()[part.block];
    const uint64_t words = block.object_bytes / kWordBytes;
    if (part.offset > 0) {
      if (block.is_free[0]) return;
      const uint64_t first = part.offset / kWordBytes;
      add_links(all.first(std::min(all.size(), words - first)), first,
                memory_.read<Address>(block.start + part.offset - kWordBytes));
      return;
    }
    CellId id = cells_.first_of(part.block);
    has_unsized_ = false;
    for (uint64_t slot = 0, slots = block.slots(); slot < slots; ++slot) {
      if (block.is_free[slot]) continue;
      const auto content = all.subspan(slot * words, std::min(words, all.size()));
      const uint32_t first_link = link_count_;
      if (block.holds_pointers) add_links(content, 0, {});
      const Guess guess = guess_type(id, block, content);
      if (guess.length >= Cell::kLong) long_lengths_.push_back({id, guess.length});
      cells_.cells_[id++] = {guess.type_id, std::min(guess.length, Cell::kLong), first_link};
    }
    cells_.has_unsized_[part.block] = has_unsized_ ? 1 : 0;
  }

  struct Guess {
    uint32_t type_id = 0;
    uint32_t length = 0;
  };

  // `words` may be only the start of a large object.
  Guess guess_type(CellId id, const gc::Block& block, std::span<const Address> words) {
    const std::string_view bytes(reinterpret_cast<const char*>(words.data()), words.size_bytes());
    if (block.kind == gc::kUncollectable || bytes.size() < gc::kGranuleBytes) return {};

    const auto type_id = static_cast<uint32_t>(words[0].value());
    if (type_id == StringHeader::kTypeId) {
      return block.holds_pointers ? Guess() : guess_string(id, block, bytes);
    }
    const Class& type = classes_[type_id];
    if (!type.fits(block)) return {};
    // The low half of an address can pass for an id.
    if (type.instance_bytes == 0 && cells_.link_to(words[0]).target != kNoCell) return {};
    uint32_t length = 0;
    if (const uint32_t offset = type.size_offset()) {
      if (!block.holds_pointers || offset + sizeof length > bytes.size()) return {};
      std::memcpy(&length, &bytes[offset], sizeof length);
      if (length > INT32_MAX) return {};
    }
    has_unsized_ = has_unsized_ || type.instance_bytes == 0;
    return {type_id, length};
  }

  Guess guess_string(CellId id, const gc::Block& block, std::string_view bytes) {
    StringHeader header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    if (!header.is_valid() || sizeof header + header.bytes >= block.object_bytes) return {};
    if (block.object_bytes > gc::kLargestSmallObject) {
      large_strings_.push_back(id);
    } else {
      if (bytes[sizeof header + header.bytes] != 0) return {};
      const std::string_view text = bytes.substr(sizeof header, header.bytes);
      text_bytes_ += text.copy(&texts_[text_bytes_], kept_text_bytes(header.bytes, columns_));
      if (columns_.hashes) hashes_.push_back(hash_bytes(text));
    }
    return {StringHeader::kTypeId, static_cast<uint32_t>(header.bytes)};
  }

  // `place` is that of the first word in its object, and `previous` the word before it.
  void add_links(std::span<const Address> words, uint64_t place, Address previous) {
    uint32_t count = link_count_;
    for (const Address word : words) {
      const Link link = cells_.link_to(word, previous, place++);
      if (link.target != kNoCell) {
        if (code_.contains(previous)) new_after_code_.emplace_back(previous, count);
        links_[count++] = link;
      }
      previous = word;
    }
    link_count_ = count;
  }

  const Memory& memory_;
  Cells& cells_;
  const Classes& classes_;
  HeapColumns columns_;
  gc::Extent code_;
  std::vector<CellId> large_strings_;
  std::unordered_map<Address, std::vector<uint32_t>> after_code_;  // links, by the word before

  // Of the batch at hand.
  std::vector<Address> words_ = std::vector<Address>(kMostWords);
  std::vector<Link> links_ = std::vector<Link>(kMostWords);
  uint32_t link_count_ = 0;
  std::vector<char> texts_ = std::vector<char>(Batch::kMostBytes);
  uint32_t text_bytes_ = 0;
  std::vector<uint64_t> hashes_;
  std::vector<Cells::LongLength> long_lengths_;
  std::vector<std::pair<Address, uint32_t>> new_after_code_;
  bool has_unsized_ = false;  // in the block at hand
};

Cells scan_heap(const Memory& memory, const gc::Blocks& blocks, const Module& executable,
                const Classes& classes, const HeapColumns& columns, Monitor& monitor) {
  Cells cells(blocks);
  const std::vector<Batch> batches = plan_batches(blocks.all());
  std::atomic<size_t> next = 0;
  HandInOrder order;
  const auto work = [&](std::optional<Scanner>& scanner, Monitor& watcher) {
    try {
      for (size_t batch = 0; (batch = next++) < batches.size();) {
        if (!scanner) scanner.emplace(memory, cells, executable, classes, columns);
        scanner->scan(batches[batch]);
        if (!order.wait_for(batch)) return;
        scanner->hand_in(batches[batch]);
        order.pass_to(batch + 1);
        watcher.progress("reading the heap", batch * Batch::kMostBytes,
                         batches.size() * Batch::kMostBytes);
      }
    } catch (...) {
      order.give_up();
      throw;
    }
  };
  // Apart, or each would keep taking the other's cache line.
  struct alignas(128) Seat {
    std::optional<Scanner> scanner;
  } seats[2];
  Monitor silent;
  run_together([&] { work(seats[0].scanner, monitor); },
               [&] {
                 if (!batches.empty() && can_read_here(memory, blocks.all().front().start))
                   work(seats[1].scanner, silent);
               });
  for (Seat& seat : seats) {
    if (seat.scanner) seat.scanner->finish(monitor);
  }
  return cells;
}

}  // namespace biopsy::crystal
