#include "crystal/gc/walk.h"

#include <algorithm>

namespace biopsy::crystal::gc {
namespace {

constexpr uint64_t kBytesOfARead = 1 << 20;

// Fiber#makecontext prepares this much of a new stack, so the spawner is left with pointers to it.
constexpr uint64_t kEntryFrameBytes = 80;

class Walk {
 public:
  Walk(const Memory& memory, const Blocks& blocks, const std::vector<Area>& areas,
       GraphBuilder& builder, Monitor& monitor)
      : memory_(memory),
        blocks_(blocks),
        builder_(builder),
        monitor_(monitor),
        weak_{.name = builder.edge_name("weak"), .conservative = 1} {
    for (const Area& area : areas) {
      if (area.kind != Area::Kind::kFiberStack) continue;
      stacks_.push_back(area.extent);
      stack_of_fiber_[area.fiber] = area.extent.start;
    }
    std::sort(stacks_.begin(), stacks_.end(), [](Extent a, Extent b) { return a.start < b.start; });
  }

  void add_area(const Area& area, TypeId type) {
    builder_.add_object(
        {.address = area.extent.start, .type = type, .kind = ObjectKind::kInternal});
    scan(area.registers);
    scan(area.extent);
    if (area.kind != Area::Kind::kFiberStack) {
      builder_.add_root(name_of(area.kind), area.extent.start, true);
    }
  }

  void add_objects(const Describe& describe) {
    const std::vector<Block>& blocks = blocks_.all();
    for (size_t number = 0; number < blocks.size(); ++number) {
      const Block& block = blocks[number];
      if (block.holds_pointers && !window_.contains(block.start)) read_from(number);
      for (uint64_t slot = 0; slot < block.slots(); ++slot) {
        if (!block.is_free[slot]) add_object(block, block.slot(slot), describe);
      }
    }
  }

 private:
  // Takes the following blocks too, while they adjoin. Of a huge object it takes only the start.
  void read_from(size_t number) {
    const std::vector<Block>& blocks = blocks_.all();
    const Address start = blocks[number].start;
    const Address limit = start + kBytesOfARead;
    Address end = std::min(blocks[number].end(), limit);
    while (++number < blocks.size() && blocks[number].start - end < kPageBytes &&
           blocks[number].end() <= limit) {
      end = blocks[number].end();
    }
    window_ = {start, end};
    words_ = read_words(memory_, window_);
    monitor_.progress("reading the heap", bytes_read_ += window_.bytes(), 0);
  }

  void add_object(const Block& block, Address address, const Describe& describe) {
    const Address end = address + block.object_bytes;
    std::span<const Address> words;
    if (block.holds_pointers) {
      words = std::span(words_).subspan((address - window_.start) / kWordBytes,
                                        (std::min(end, window_.end) - address) / kWordBytes);
    }
    ObjectFacts object{.address = address, .bytes = block.object_bytes};
    describe(object, words);
    builder_.add_object(object);
    if (block.kind == kUncollectable) builder_.add_root("uncollectable", address);
    if (!block.holds_pointers) return;

    scan(words);
    if (end > window_.end) scan({window_.end, end});
    // Its `stack_top` is stale while it runs.
    const auto stack = stack_of_fiber_.find(address);
    if (stack != stack_of_fiber_.end()) builder_.add_reference(stack->second);
  }

  void scan(Extent extent) {
    read_in_parts(memory_, extent, monitor_,
                  [&](Address /*at*/, std::span<const Address> words) { scan(words); });
  }

  void scan(std::span<const Address> words) {
    constexpr EdgeNote kGuess{.conservative = 1};
    for (const Address word : words) {
      if (word.value() < kPageBytes) continue;
      const Address inverse(~word.value());
      if (const Address object = blocks_.object_at(word)) {
        builder_.add_reference(object, kGuess);
      } else if (const Address hidden = blocks_.object_at(inverse); hidden && hidden == inverse) {
        builder_.add_reference(hidden, weak_);
      } else if (const Address stack = stack_at(word)) {
        builder_.add_reference(stack, kGuess);
      }
    }
  }

  // What holds a reference is aligned. The collector's bound for its heap seldom is, and may lie in
  // any stack.
  Address stack_at(Address address) const {
    if (address.value() % kWordBytes != 0) return {};
    if (stacks_.empty() || address < stacks_.front().start || address >= stacks_.back().end) {
      return {};
    }
    const auto after = std::upper_bound(stacks_.begin(), stacks_.end(), address,
                                        [](Address a, Extent stack) { return a < stack.start; });
    const Extent stack = *std::prev(after);
    return address + kEntryFrameBytes < stack.end ? stack.start : Address();
  }

  const Memory& memory_;
  const Blocks& blocks_;
  GraphBuilder& builder_;
  Monitor& monitor_;
  EdgeNote weak_;
  std::vector<Extent> stacks_;  // in address order
  std::unordered_map<Address, Address> stack_of_fiber_;
  Extent window_;  // what words_ holds
  std::vector<Address> words_;
  uint64_t bytes_read_ = 0;
};

}  // namespace

void read_in_parts(const Memory& memory, Extent extent, Monitor& monitor,
                   const std::function<void(Address, std::span<const Address>)>& use) {
  for (Address at = extent.start; at < extent.end; at = at + kBytesOfARead) {
    monitor.check();
    use(at, read_words(memory, {at, at + std::min(kBytesOfARead, extent.end - at)}));
  }
}

void walk_heap(const Memory& memory, const Blocks& blocks, const std::vector<Area>& areas,
               const Describe& describe, GraphBuilder& builder, Monitor& monitor) {
  Walk walk(memory, blocks, areas, builder, monitor);
  walk.add_objects(describe);
  std::map<Area::Kind, TypeId> types;
  for (const Area& area : areas) {
    if (!types.contains(area.kind)) types[area.kind] = builder.add_type(name_of(area.kind));
    walk.add_area(area, types[area.kind]);
  }
}

}  // namespace biopsy::crystal::gc
