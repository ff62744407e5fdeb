#include "crystal/heap/holds.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "base/text.h"
#include "crystal/gc/walk.h"

namespace biopsy::crystal {
namespace {

class Finder {
 public:
  Finder(const Memory& memory, const Cells& cells, Monitor& monitor)
      : memory_(memory), cells_(cells), monitor_(monitor) {}

  void add_globals(gc::Extent extent, const Module* module, const Catalog& catalog) {
    std::string others = "globals";
    if (module != nullptr) others += " of " + std::string(base_name(module->path()));
    for_each_link(extent, [&](Address at, Link link) {
      const std::string variable = catalog.global_at(at);
      Hold& hold = variable.empty() ? named(Hold::Kind::kGlobals, others)
                                    : named(Hold::Kind::kVariable, variable);
      hold.links.push_back(link);
    });
  }

  void add_stack(const gc::Area& area, Hold::Kind kind, std::string name) {
    Hold hold{.kind = kind, .name = std::move(name), .stack = area.extent.start};
    for (const Address word : area.registers) {
      const Link link = cells_.link_to(word);
      if (link.target != kNoCell) hold.links.push_back(link);
    }
    for_each_link(area.extent, [&](Address /*at*/, Link link) { hold.links.push_back(link); });
    if (!hold.links.empty()) holds_.push_back(std::move(hold));
  }

  void add_uncollectable() {
    for (const gc::Block& block : cells_.blocks().all()) {
      for (uint64_t slot = 0; block.kind == gc::kUncollectable && slot < block.slots(); ++slot) {
        if (block.is_free[slot]) continue;
        named(Hold::Kind::kCollector, "uncollectable")
            .links.push_back(cells_.link_to(block.slot(slot)));
      }
    }
  }

  // The root that holds the list of fibers counts as holding each of them. Otherwise the path to
  // one would lead through all that are older.
  void add_listed_fibers(Address list, const FiberSample& sample) {
    const CellId cell = cells_.link_to(list).target;
    const auto holder = std::ranges::find_if(holds_, [&](const Hold& hold) {
      return !hold.stack &&
             std::ranges::any_of(hold.links, [&](Link link) { return link.target == cell; });
    });
    if (holder == holds_.end()) return;
    for (const SampledFiber& fiber : sample.fibers) {
      const Link link = cells_.link_to(fiber.address);
      if (link.target != kNoCell) holder->links.push_back(link);
    }
  }

  std::vector<Hold> finish() && { return std::move(holds_); }

 private:
  Hold& named(Hold::Kind kind, const std::string& name) {
    const auto [entry, is_new] = places_.try_emplace(name, holds_.size());
    if (is_new) holds_.push_back({.kind = kind, .name = name});
    return holds_[entry->second];
  }

  void for_each_link(gc::Extent extent, const auto& use) {
    gc::read_in_parts(memory_, extent, monitor_, [&](Address at, std::span<const Address> words) {
      for (size_t i = 0; i < words.size(); ++i) {
        const Link link = cells_.link_to(words[i]);
        if (link.target != kNoCell) use(at + i * gc::kWordBytes, link);
      }
    });
  }

  const Memory& memory_;
  const Cells& cells_;
  Monitor& monitor_;
  std::vector<Hold> holds_;
  std::map<std::string, size_t> places_;
};

}  // namespace

std::vector<Hold> find_holds(const gc::StillHeap& heap, const Catalog& catalog, const Cells& cells,
                             Monitor& monitor) {
  std::unordered_map<Address, std::string> names;
  for (const SampledFiber& fiber : heap.sample().fibers) {
    names[fiber.address] = fiber.name ? '"' + *fiber.name + '"' : to_string(fiber.address);
  }
  Finder finder(heap.memory(), cells, monitor);
  for (const gc::Area& area : heap.roots()) {
    if (area.kind == gc::Area::Kind::kFiberStack) {
      finder.add_stack(area, Hold::Kind::kFiberStack, "fiber " + names[area.fiber]);
    } else if (area.kind == gc::Area::Kind::kThreadStack) {
      finder.add_stack(area, Hold::Kind::kThreadStack, name_of(area.kind));
    } else if (area.kind != gc::Area::Kind::kMalloc) {
      finder.add_globals(area.extent, heap.modules().at(area.extent.start), catalog);
    }
  }
  finder.add_uncollectable();
  finder.add_listed_fibers(heap.layout().fibers, heap.sample());
  return std::move(finder).finish();
}

}  // namespace biopsy::crystal
