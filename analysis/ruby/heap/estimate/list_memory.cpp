#include "ruby/heap/estimate/list_memory.h"

#include <algorithm>

#include "ruby/heap/estimate/guesses.h"
#include "ruby/heap/estimate/plain_objects.h"
#include "ruby/heap/listing/graph_filler.h"

namespace biopsy::ruby {
namespace {

ValueType type_of(std::span<const uint64_t> slot) {
  return static_cast<ValueType>(slot[0] & kValueTypeMask);
}

bool is_module(std::span<const uint64_t> slot) {
  const ValueType type = type_of(slot);
  return type == ValueType::kClass || type == ValueType::kModule ||
         type == ValueType::kIncludedModule;
}

class MemoryLister {
 public:
  MemoryLister(HeapView& view, const std::vector<Thread>& threads, const HeapColumns& columns,
               Monitor& monitor)
      : view_(view),
        index_(view, monitor),
        guesses_(view, index_, threads, monitor),
        filler_(view, columns, ReferenceNames::Missing::kAdded, monitor) {}

  // A table goes to the first object that points at it. So modules come before those that include
  // them, and before C structs, which may have stale pointers to any table.
  Heap run() {
    std::vector<std::pair<Address, std::vector<uint64_t>>> included;
    index_.for_each_object([&](Address object, std::span<const uint64_t> slot) {
      if (type_of(slot) == ValueType::kIncludedModule) {
        included.emplace_back(object, std::vector(slot.begin(), slot.end()));
      } else if (is_module(slot)) {
        list(object, slot);
      }
    });
    for (const auto& [object, slot] : included) list(object, slot);
    index_.for_each_object([&](Address object, std::span<const uint64_t> slot) {
      if (!is_module(slot)) list(object, slot);
    });
    for (const Address root : guesses_.known_roots()) filler_.add_root("vm", root, false);
    add_guessed_roots("C variables", guesses_.of_variables());
    add_guessed_roots(dump_format::kMachineStackRoot, guesses_.of_current_stack());
    return filler_.finish({.is_estimated = true});
  }

 private:
  void add_guessed_roots(std::string_view name, std::vector<uint64_t> words) {
    words_ = std::move(words);
    tidy(0);
    for (const uint64_t word : words_)
      filler_.add_root(name, Address(word & slots::kAddressMask), true);
  }

  void list(Address object, std::span<const uint64_t> slot) {
    Listed listed{.address = object.value(), .flags = slot[0]};
    words_.clear();
    if ((slot[0] & slots::kTypeMask) != slots::kZombie) try {
        listed.klass = slot[1];
        listed.bytes = slot.size_bytes();
        listed.data_type = slot[view_.layout().data_type / 8];
        read_contents(object, slot, listed);
      } catch (const UnreadableMemory&) {
        words_.clear();  // garbage may lead to what has been freed
      }
    if (!slots::is_imemo(slot[0], slots::kEnvironment) && !index_.is_object(listed.klass)) {
      if ((slot[0] & slots::kTypeMask) != slots::kImemo) index_.check_not_moved(listed.klass);
      listed.klass = 0;
    }
    tidy(object.value());
    filler_.add_object(listed, {}, words_);
  }

  void read_contents(Address object, std::span<const uint64_t> slot, Listed& listed) {
    if (const std::optional<PlainObject> plain = measure_plain(view_, object, slot[0])) {
      listed.bytes += plain->outside_bytes;
      listed.length = plain->length;
      append_plain_references(view_, object, slot[0], words_);
      if (plain->storage && (slot[0] & slots::kTypeMask) != slots::kString)
        index_.count_words(
            std::max<uint64_t>(words_.size(), plain->length == UINT32_MAX ? 0 : plain->length));
    } else {
      listed.bytes += guesses_.of_object(object, slot, words_);
    }
    const Address variables = view_.outside_variables(object, slot[0]);
    if (index_.is_object(variables.value())) {
      words_.push_back(variables.value());
    } else if (variables) {
      listed.bytes += guesses_.of_outside_variables(variables, words_);
    }
  }

  // Drops what leads to no object, and guesses that repeat or lead back.
  void tidy(uint64_t object) {
    std::vector<uint64_t> guessed;
    size_t kept = 0;
    for (size_t at = 0; at < words_.size(); ++at) {
      const uint64_t word = words_[at];
      const bool has_symbol = word >> slots::kTagShift == slots::kValueOfSymbol;
      if ((word & slots::kGuess) != 0) {
        if (word != (object | slots::kGuess)) guessed.push_back(word);
      } else if (index_.is_object(word & slots::kAddressMask)) {
        words_[kept++] = word;
        if (has_symbol) words_[kept++] = words_[at + 1];
      } else {
        index_.check_not_moved(word & slots::kAddressMask);
      }
      if (has_symbol) ++at;
    }
    words_.resize(kept);
    std::ranges::sort(guessed);
    std::ranges::unique_copy(guessed, std::back_inserter(words_));
  }

  HeapView& view_;
  SlotIndex index_;
  Guesses guesses_;
  GraphFiller filler_;
  std::vector<uint64_t> words_;
};

}  // namespace

Heap list_memory(HeapView& view, const std::vector<Thread>& threads, const HeapColumns& columns,
                 Monitor& monitor) {
  return MemoryLister(view, threads, columns, monitor).run();
}

}  // namespace biopsy::ruby
