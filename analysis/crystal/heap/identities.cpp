#include "crystal/heap/identities.h"

#include <algorithm>
#include <deque>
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
  for (CellId cell = 0; cell < cells.count(); ++cell) {
    flags_[cell] = cells[cell].type_id != 0 ? kObject : 0;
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

void Identities::mark(const std::vector<Hold>& holds, Monitor& monitor) {
  // A long list waits its turn in parts, or the queue would hold all the items of an Array.
  constexpr size_t kMostAtOnce = 4096;
  std::vector<std::span<const Link>> waiting;
  std::deque<CellId> queue;
  const auto reach = [&](std::span<const Link> links) {
    if (links.size() > kMostAtOnce) {
      waiting.push_back(links.subspan(kMostAtOnce));
      links = links.first(kMostAtOnce);
    }
    for (const Link link : links) {
      if (is_reachable(link.target)) continue;
      flags_[link.target] |= kReachable;
      queue.push_back(link.target);
    }
  };
  for (const Hold& hold : holds) reach(hold.links);
  for (size_t step = 0; !queue.empty() || !waiting.empty(); ++step) {
    if (step % (1 << 16) == 0) monitor.check();
    std::span<const Link> links;
    if (queue.empty()) {
      links = waiting.back();
      waiting.pop_back();
    } else {
      if (queue.size() > 16) {
        __builtin_prefetch(&cells_[queue[16]]);
        __builtin_prefetch(cells_.links(queue[8]).data());
      }
      links = cells_.links(queue.front());
      queue.pop_front();
    }
    reach(links);
  }
}

// `link` must be one of cells_.links(holder) itself.
bool Identities::is_storage(CellId holder, const Link& link) const {
  const Class& type = class_of(holder);
  if (type.shape == Shape::kOther) return false;
  if (type.shape != Shape::kMemoryIo) return type.storage_at(link.offset()) != nullptr;
  // The fields of IO come first and vary; a buffer that is borrowed from a String starts inside it.
  return &link == &cells_.links(holder).back() && !link.is_interior &&
         !cells_.block(link.target).holds_pointers;
}

// Also notes where the other fields of each class lead.
void Identities::find_storage() {
  for (CellId holder = 0; holder < cells_.count(); ++holder) {
    if (!is_object(holder)) continue;
    for (const Link& link : cells_.links(holder)) {
      if (!is_witness(holder, link)) continue;
      if (is_storage(holder, link)) {
        flags_[link.target] = (flags_[link.target] & ~kObject) | kStorage;
        owners_[link.target] = holder + 1;
      } else if (is_reachable(holder) && !link.is_interior && link.word < kMostLeaningWords) {
        Leanings& leanings = leanings_[cells_[holder].type_id];
        if (leanings.size() <= link.word) leanings.resize(link.word + 1);
        leanings[link.word] += is_object(link.target) ? -1 : 1;
      }
    }
  }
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

void Identities::weigh_links(const std::vector<Hold>& holds) {
  for (CellId holder = 0; holder < cells_.count(); ++holder) {
    for (const Link link : cells_.links(holder)) {
      if (link.is_interior || !is_witness(holder, link)) continue;
      flags_[link.target] |= is_raw_pointer(holder, link) ? kClaimed : kVouched;
      if (link.follows_code) flags_[link.target] |= kAfterCode;
    }
  }
  for (const Hold& hold : holds) {
    for (const Link link : hold.links) {
      if (hold.kind == Hold::Kind::kVariable && !link.is_interior) flags_[link.target] |= kVouched;
    }
  }
  for (CellId cell = 0; cell < cells_.count(); ++cell) {
    // A Box is made to be passed as a pointer.
    if (has(cell, kClaimed) && !has(cell, kVouched) && class_of(cell).shape != Shape::kBox) {
      flags_[cell] &= ~kObject;
    }
  }
}

void Identities::drop_unlike_instances() {
  // Calls `use` for each object of unknown size, with what `find` gave for its class and form.
  const auto for_each_instance = [&](const auto& find, const auto& use) {
    const std::vector<gc::Block>& blocks = cells_.blocks().all();
    for (size_t block = 0; block < blocks.size(); ++block) {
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
void Identities::find_owners() {
  for (CellId holder = 0; holder < cells_.count(); ++holder) {
    for (const Link link : cells_.links(holder)) {
      const CellId raw = link.target;
      if (has(raw, kObject | kStorage) || raw == holder || !is_witness(holder, link)) continue;
      const bool is_better = owner(raw) == kNoCell || (is_object(holder) && !is_object(owner(raw)));
      if (is_better && !is_guess(holder, link)) owners_[raw] = holder + 1;
    }
  }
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
