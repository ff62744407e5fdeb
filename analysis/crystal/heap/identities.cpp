#include "crystal/heap/identities.h"

#include <algorithm>
#include <map>

#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

using FieldKind = TypeFacts::Field::Kind;

constexpr uint32_t kMostLeaningWords = 256;

// All instances of a class lie in blocks of one kind, and of nearly one size.
using Form = std::pair<uint64_t, bool>;

Form form_of(const gc::Block& block) {
  return {block.object_bytes, block.holds_pointers};
}

// Compared in this order.
struct Support {
  uint64_t vouched = 0;  // and reachable
  uint64_t reachable = 0;
  uint64_t all = 0;

  auto operator<=>(const Support&) const = default;
};

}  // namespace

Identities::Identities(const Cells& cells, const Classes& classes, const std::vector<Hold>& holds,
                       Monitor& monitor)
    : cells_(cells),
      classes_(classes),
      flags_(cells.count()),
      owners_(cells.count()),
      leanings_(classes.count()) {
  for (CellId cell = 0, count = cells.count(); cell < count; ++cell) {
    flags_[cell] =
        (cells[cell].type_id != 0 ? kObject : 0) | (cells.links(cell).empty() ? 0 : kHasLinks);
  }
  mark(holds, monitor);
  find_storage();
  monitor.check();
  weigh_links(holds);
  monitor.check();
  drop_unlike_instances();
  monitor.check();
  find_owners();
}

void Identities::for_each_holder(const auto& use) const {
  const std::vector<gc::Block>& blocks = cells_.blocks().all();
  for (size_t block = 0; block < blocks.size(); ++block) {
    if (!blocks[block].holds_pointers) continue;
    for (CellId cell = cells_.first_of(block), end = cells_.first_of(block + 1); cell < end;
         ++cell) {
      if (has(cell, kHasLinks)) use(cell, cells_.links(cell));
    }
  }
}

// Breadth first, so that the next cells can be fetched ahead.
[[gnu::flatten]] void Identities::mark(const std::vector<Hold>& holds, Monitor& monitor) {
  // A long list waits its turn in parts, or a wave would hold all the items of an Array.
  constexpr size_t kMostAtOnce = 4096;
  constexpr size_t kAhead = 8;
  std::vector<std::span<const Link>> waiting;
  for (const Hold& hold : holds) waiting.emplace_back(hold.links);
  std::vector<CellId> wave;
  std::vector<CellId> next;
  const auto reach = [&](std::span<const Link> links) {
    if (links.size() > kMostAtOnce) {
      waiting.push_back(links.subspan(kMostAtOnce));
      links = links.first(kMostAtOnce);
    }
    for (const Link& link : links) {
      const uint8_t before = flags_[link.target];
      flags_[link.target] |= kReachable;
      if ((before & (kReachable | kHasLinks)) == kHasLinks) next.push_back(link.target);
    }
  };
  for (size_t step = 0; !waiting.empty();) {
    const std::span<const Link> links = waiting.back();
    waiting.pop_back();
    for (reach(links); !next.empty();) {
      wave.clear();
      wave.swap(next);
      for (size_t at = 0; at < wave.size(); ++at) {
        if (step++ % (1 << 16) == 0) monitor.check();
        if (at + 2 * kAhead < wave.size()) {
          __builtin_prefetch(&cells_[wave[at + 2 * kAhead]]);
          __builtin_prefetch(cells_.links(wave[at + kAhead]).data());
        }
        reach(cells_.links(wave[at]));
      }
    }
  }
}

// `link` must be one of cells_.links(holder) itself.
bool Identities::is_storage(const Class& type, CellId holder, const Link& link) const {
  if (type.shape == Shape::kOther) return false;
  if (type.shape != Shape::kMemoryIo) return type.storage_at(link.offset()) != nullptr;
  // The fields of IO come first and vary; a buffer that is borrowed from a String starts inside it.
  return &link == &cells_.links(holder).back() && !link.is_interior &&
         !cells_.block(link.target).holds_pointers;
}

// Also notes where the other fields of each class lead.
[[gnu::flatten]] void Identities::find_storage() {
  for_each_holder([&](CellId holder, std::span<const Link> links) {
    if (!is_object(holder)) return;
    const Class& type = class_of(holder);
    Leanings& leanings = leanings_[cells_[holder].type_id];
    const bool is_live = is_reachable(holder);
    for (const Link& link : links) {
      if (!is_live && is_reachable(link.target)) continue;
      if (is_storage(type, holder, link)) {
        flags_[link.target] = (flags_[link.target] & ~kObject) | kStorage;
        owners_[link.target] = holder + 1;
      } else if (is_live && !link.is_interior && link.word < kMostLeaningWords) {
        if (leanings.size() <= link.word) leanings.resize(link.word + 1);
        leanings[link.word] += is_object(link.target) ? -1 : 1;
      }
    }
  });
}

bool Identities::is_raw_pointer(CellId holder, Link link) const {
  if (link.follows_code) return true;
  if (!is_object(holder)) return has(holder, kStorage) && class_of(owner(holder)).has_raw_items;
  const Class& type = class_of(holder);
  if (type.shape == Shape::kBuilder) return false;  // its buffer becomes the String
  const TypeFacts::Field* field = type.field_at(link.offset());
  if (field != nullptr && field->kind != FieldKind::kMixed)
    return field->kind == FieldKind::kPointer;
  // A union keeps stale words, so one instance that leads to raw memory proves nothing.
  const Leanings& leanings = leanings_[cells_[holder].type_id];
  return link.word < leanings.size() && leanings[link.word] > 0;
}

[[gnu::flatten]] void Identities::weigh_links(const std::vector<Hold>& holds) {
  for_each_holder([&](CellId holder, std::span<const Link> links) {
    for (const Link link : links) {
      if (link.is_interior || !is_witness(holder, link)) continue;
      flags_[link.target] |= (is_raw_pointer(holder, link) ? kClaimed : kVouched) |
                             (link.follows_code ? kAfterCode : 0);
    }
  });
  for (const Hold& hold : holds) {
    for (const Link link : hold.links) {
      if (hold.kind == Hold::Kind::kVariable && !link.is_interior) flags_[link.target] |= kVouched;
    }
  }
  for (uint8_t& flags : flags_) {
    if ((flags & (kObject | kClaimed | kVouched)) != (kObject | kClaimed)) continue;
    // A Box is made to be passed as a pointer.
    if (class_of(&flags - flags_.begin()).shape != Shape::kBox) flags &= ~kObject;
  }
}

void Identities::drop_unlike_instances() {
  // Calls `use` for each object of unknown size, with what `find` gave for its class and form.
  const auto for_each_instance = [&](const auto& find, const auto& use) {
    const std::vector<gc::Block>& blocks = cells_.blocks().all();
    for (size_t block = 0; block < blocks.size(); ++block) {
      if (!cells_.has_unsized(block)) continue;
      uint32_t last_id = 0;
      decltype(find(0, Form())) found{};
      for (CellId cell = cells_.first_of(block); cell < cells_.first_of(block + 1); ++cell) {
        const uint32_t id = cells_[cell].type_id;
        if (!is_object(cell) || id == StringHeader::kTypeId || classes_[id].instance_bytes != 0) {
          continue;
        }
        if (std::exchange(last_id, id) != id) found = find(id, form_of(blocks[block]));
        use(cell, found);
      }
    }
  };
  std::vector<std::map<Form, Support>> forms(classes_.count());
  for_each_instance([&](uint32_t id, Form form) { return &forms[id][form]; },
                    [&](CellId cell, Support* support) {
                      support->vouched += is_reachable(cell) && has(cell, kVouched) ? 1 : 0;
                      support->reachable += is_reachable(cell) ? 1 : 0;
                      ++support->all;
                    });
  const auto is_likely = [&](uint32_t id, Form form) {
    const auto best = std::max_element(forms[id].begin(), forms[id].end(),
                                       [](auto& a, auto& b) { return a.second < b.second; });
    // An id that only garbage bears, and that the executable does not know, may be any number.
    if (best->second.reachable == 0 && classes_[id].facts == nullptr) return false;
    const auto [smaller, larger] = std::minmax(form.first, best->first.first);
    return form.second == best->first.second && larger - smaller <= kSlotSpread;
  };
  for_each_instance(is_likely, [&](CellId cell, bool likely) {
    if (!likely) flags_[cell] &= ~kObject;
  });
}

// An object has the first claim, then other raw memory.
[[gnu::flatten]] void Identities::find_owners() {
  for_each_holder([&](CellId holder, std::span<const Link> links) {
    for (const Link link : links) {
      const CellId raw = link.target;
      if (has(raw, kObject | kStorage) || raw == holder || !is_witness(holder, link)) continue;
      const bool is_better = owner(raw) == kNoCell || (is_object(holder) && !is_object(owner(raw)));
      if (is_better && !is_guess(holder, link)) owners_[raw] = holder + 1;
    }
  });
}

bool Identities::is_guess(CellId holder, Link link) const {
  if (!is_witness(holder, link)) return true;
  const Class& type = class_of(holder);
  if (const TypeFacts::Field* field = type.field_at(link.offset())) {
    if (field->kind != FieldKind::kMixed) return field->kind == FieldKind::kValue;
  }
  if (!link.is_interior) return false;
  return !link.follows_size && type.storage_at(link.offset()) == nullptr &&
         !is_raw_pointer(holder, link);
}

}  // namespace biopsy::crystal
