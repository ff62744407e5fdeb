#include "crystal/heap/scan.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <unordered_map>

#include "base/worker.h"
#include "crystal/values/strings.h"
#include "heap/graph/hash.h"

namespace biopsy::crystal {
namespace {

using gc::kWordBytes;

// Some blocks, or a part of a huge one, as they were read.
struct Batch {
  static constexpr uint64_t kBytes = 2 << 20;

  struct Part {
    uint32_t block;
    uint64_t offset;  // in the block
    std::span<const Address> words;
  };

  std::vector<Part> parts;
  FlatArray<Address> words{kBytes / kWordBytes};
};

class Reader {
 public:
  Reader(const Memory& memory, const std::vector<gc::Block>& blocks)
      : memory_(memory), blocks_(blocks) {
    for (const gc::Block& block : blocks) total_ += wanted_bytes(block);
  }

  // Leaves `batch` empty at the end of the heap.
  void read_next(Batch& batch, Monitor& monitor) {
    batch.parts.clear();
    const std::span<Address> room(batch.words.begin(), batch.words.size());
    uint64_t used = 0;
    gc::Extent run;  // adjoining blocks take one read
    const auto read_run = [&] {
      if (run.bytes() == 0) return;
      memory_.read_exactly(run.start,
                           std::as_writable_bytes(room).subspan(used - run.bytes(), run.bytes()));
    };
    while (block_ < blocks_.size() && used < Batch::kBytes) {
      const Address start = blocks_[block_].start + offset_;
      const uint64_t left = wanted_bytes(blocks_[block_]) - offset_;
      const uint64_t bytes = std::min(left, Batch::kBytes - used);
      if (start != run.end) {
        read_run();
        run.start = start;
      }
      run.end = start + bytes;
      batch.parts.push_back({block_, offset_, room.subspan(used / kWordBytes, bytes / kWordBytes)});
      used += bytes;
      offset_ = bytes == left ? 0 : offset_ + bytes;
      if (bytes == left) ++block_;
    }
    read_run();
    monitor.progress("reading the heap", done_ += used, total_);
  }

 private:
  // Whole pages, so that a page of small objects is never split.
  static uint64_t wanted_bytes(const gc::Block& block) {
    if (!block.holds_pointers) return gc::kPageBytes;
    return (block.object_bytes + gc::kPageBytes - 1) / gc::kPageBytes * gc::kPageBytes;
  }

  const Memory& memory_;
  const std::vector<gc::Block>& blocks_;
  uint32_t block_ = 0;
  uint64_t offset_ = 0;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

}  // namespace

// Fills Cells. Only finish() reads the target, so scan() may run on another thread.
class Scanner {
 public:
  Scanner(Cells& cells, const Module& executable, const Classes& classes,
          const HeapColumns& columns)
      : cells_(cells), classes_(classes), columns_(columns) {
    for (const Module::Segment& segment : executable.segments()) {
      if (segment.executable) code_ = {segment.start, segment.start + segment.size};
    }
  }

  void scan(const Batch& batch) {
    for (const Batch::Part& part : batch.parts) {
      const gc::Block& block = cells_.blocks_.all()[part.block];
      const uint64_t words = block.object_bytes / kWordBytes;
      if (part.offset > 0) {
        if (block.is_free[0]) continue;
        const uint64_t first = part.offset / kWordBytes;
        add_links(part.words.first(std::min(part.words.size(), words - first)), first);
        continue;
      }
      CellId cell = cells_.first_of(part.block);
      for (uint64_t slot = 0, slots = block.slots(); slot < slots; ++slot) {
        if (block.is_free[slot]) continue;
        cells_.cells_[cell].first_link = link_count();
        add(cell++, block, part.words.subspan(slot * words, std::min(words, part.words.size())));
      }
    }
  }

  void finish(const Memory& memory, Monitor& monitor) {
    cells_.cells_[cells_.count()].first_link = link_count();
    for (const CellId cell : large_strings_) {
      monitor.check();
      const Address end = cells_.block(cell).start + sizeof(StringHeader) + cells_.length(cell);
      if (memory.read<char>(end) != 0) cells_.cells_[cell].type_id = 0;
    }
    // Some linkers put literals among the code; a Slice of one points past its header.
    for (const auto& [code, links] : after_code_) {
      if (read_string(memory, code, 0) || read_string(memory, code - sizeof(StringHeader), 0)) {
        continue;
      }
      for (const uint32_t link : links) cells_.links_[link].follows_code = 1;
    }
  }

 private:
  uint32_t link_count() const {
    if (cells_.links_.size() > UINT32_MAX) {
      throw Error("the heap has more than 4 billion references, which is past biopsy's limit.");
    }
    return cells_.links_.size();
  }

  // `words` may be only the start of a large object.
  void add(CellId id, const gc::Block& block, std::span<const Address> words) {
    const std::string_view bytes(reinterpret_cast<const char*>(words.data()), words.size_bytes());
    previous_ = {};
    if (block.holds_pointers) add_links(words, 0);
    if (block.kind == gc::kUncollectable || bytes.size() < gc::kGranuleBytes) return;

    const auto type_id = static_cast<uint32_t>(words[0].value());
    if (type_id == StringHeader::kTypeId) {
      if (!block.holds_pointers) add_string(id, block, bytes);
      return;
    }
    const Class& type = classes_[type_id];
    if (!type.fits(block)) return;
    // The low half of an address can pass for an id.
    if (type.instance_bytes == 0 && cells_.link_to(words[0]).target != kNoCell) return;
    uint32_t length = 0;
    if (const uint32_t offset = type.size_offset()) {
      if (!block.holds_pointers || offset + sizeof length > bytes.size()) return;
      std::memcpy(&length, &bytes[offset], sizeof length);
      if (length > INT32_MAX) return;
    }
    set_type(id, type_id, length);
  }

  void set_type(CellId id, uint32_t type_id, uint32_t length) {
    cells_.cells_[id].type_id = type_id;
    cells_.cells_[id].short_length = std::min(length, Cell::kLong);
    if (length >= Cell::kLong) cells_.long_lengths_.push_back({id, length});
  }

  void add_string(CellId id, const gc::Block& block, std::string_view bytes) {
    StringHeader header{};
    std::memcpy(&header, bytes.data(), sizeof header);
    if (!header.is_valid() || sizeof header + header.bytes >= block.object_bytes) return;
    if (block.object_bytes > gc::kLargestSmallObject) {
      large_strings_.push_back(id);
    } else {
      if (bytes[sizeof header + header.bytes] != 0) return;
      const std::string_view text = bytes.substr(sizeof header, header.bytes);
      cells_.texts.append(text.substr(0, kept_text_bytes(header.bytes, columns_)));
      if (columns_.hashes) cells_.hashes.push_back(hash_bytes(text));
    }
    set_type(id, StringHeader::kTypeId, header.bytes);
  }

  void add_links(std::span<const Address> words, uint64_t place) {
    Address previous = previous_;
    for (const Address word : words) {
      Link link = cells_.link_to(word, previous);
      if (link.target != kNoCell) {
        link.word = std::min<uint64_t>(place, Link::kFarthestWord);
        if (code_.contains(previous)) after_code_[previous].push_back(link_count());
        cells_.links_.push_back(link);
      }
      previous = word;
      ++place;
    }
    previous_ = previous;
  }

  Cells& cells_;
  const Classes& classes_;
  HeapColumns columns_;
  gc::Extent code_;
  Address previous_;  // the last word seen of the object at hand
  std::vector<CellId> large_strings_;
  std::unordered_map<Address, std::vector<uint32_t>> after_code_;  // links, by the word before
};

Cells scan_heap(const Memory& memory, const gc::Blocks& blocks, const Module& executable,
                const Classes& classes, const HeapColumns& columns, Monitor& monitor) {
  Cells cells(blocks);
  Scanner scanner(cells, executable, classes, columns);
  Reader reader(memory, blocks.all());
  std::array<Batch, 2> batches;
  reader.read_next(batches[0], monitor);
  for (size_t turn = 0; !batches[turn].parts.empty(); turn ^= 1) {
    std::exception_ptr failure;
    run_together([&] { reader.read_next(batches[turn ^ 1], monitor); },
                 [&] {
                   try {
                     scanner.scan(batches[turn]);
                   } catch (const std::exception&) {
                     failure = std::current_exception();
                   }
                 });
    if (failure) std::rethrow_exception(failure);
  }
  scanner.finish(memory, monitor);
  return cells;
}

}  // namespace biopsy::crystal
