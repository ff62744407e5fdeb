#include "crystal/fibers/waits/wait_search.h"

#include <algorithm>
#include <cstring>

#include "crystal/fibers/waits/wait_objects.h"
#include "crystal/values/containers.h"

namespace biopsy::crystal {
namespace {

// What a fiber waits with is in its innermost frames, or just beyond those of an event loop that
// its thread runs on its stack.
constexpr size_t kBytesSearched = 4096;
constexpr size_t kBytesOfAnEventLoop = 8192;

// The heap, with the sampled stacks laid over it: rings of waiters run through both.
class HeapAndStacks : public Memory {
 public:
  HeapAndStacks(const Memory& heap, const FiberSample& sample) : heap_(heap) {
    stacks_.reserve(sample.fibers.size());
    for (const SampledFiber& fiber : sample.fibers) {
      if (!fiber.stack.bytes().empty()) stacks_.emplace_back(fiber.stack.start(), &fiber.stack);
    }
    // The kernel hands them out downwards, so this is nearly sorted.
    std::stable_sort(stacks_.rbegin(), stacks_.rend(),
                     [](const auto& a, const auto& b) { return a.first > b.first; });
  }

  const MemoryView* stack_at(Address address) const {
    if (last_ != nullptr && address >= last_->start() && address < last_->end()) return last_;
    const auto after = std::partition_point(stacks_.begin(), stacks_.end(),
                                            [&](const auto& s) { return s.first <= address; });
    if (after == stacks_.begin() || address >= after[-1].second->end()) return nullptr;
    return last_ = after[-1].second;
  }

  size_t read_some(Address address, std::span<std::byte> into) const override {
    const MemoryView* stack = stack_at(address);
    return stack != nullptr ? stack->read_some(address, into) : heap_.read_some(address, into);
  }

 private:
  const Memory& heap_;
  std::vector<std::pair<Address, const MemoryView*>> stacks_;
  mutable const MemoryView* last_ = nullptr;
};

// Only such a build has execution contexts, or starts with a fiber for each worker thread.
bool is_built_for_threads(const Layout& layout, const FiberSample& sample) {
  constexpr size_t kLatest = 16;
  const auto first = std::span(sample.fibers).first(std::min(kLatest, sample.fibers.size()));
  return layout.default_context || std::ranges::any_of(first, [](const SampledFiber& fiber) {
           return fiber.name == "Worker Loop" || fiber.name == "worker-loop";
         });
}

// Calls `visit` with the place and value of each word, innermost first, until it returns true.
void each_word(const SampledFiber& fiber, const auto& visit) {
  const std::string_view bytes = fiber.stack.bytes().substr(
      0, kBytesSearched + (fiber.thread != nullptr ? kBytesOfAnEventLoop : 0));
  for (size_t at = 0; at + kWord <= bytes.size(); at += kWord) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, kWord);
    if (visit(fiber.stack.start() + at, Address(word))) return;
  }
}

class Search {
 public:
  Search(const Memory& heap, const Layout& layout, const FiberSample& sample)
      : heap_(heap),
        memory_(heap, sample),
        layout_(layout),
        objects_(memory_, layout.fiber, is_built_for_threads(layout, sample)) {}

  // Finds all that needs no other fiber's stack. True if the fiber merely sleeps, or waits for I/O.
  bool look_around(SampledFiber& fiber) {
    Evidence& evidence = fiber.evidence = {};
    read_timers(fiber);
    if (evidence.event && !evidence.selects) return true;
    const bool has_node = read_own_nodes(fiber);
    if (evidence.event && evidence.event->is_linked && !evidence.selects && !has_node) return true;
    if (is_in_plain_wait(fiber)) return false;  // an earlier fiber waits on the same
    examine_words(fiber, 0);
    if (is_in_plain_wait(fiber)) return false;
    read_select(fiber);
    // Optimized code may keep no more than the address of a field.
    const uint32_t last_field = has_node ? 5 * kWord : 2 * kWord;
    for (uint32_t field = kWord; field <= last_field; field += kWord) examine_words(fiber, field);
    return false;
  }

  void conclude(SampledFiber& fiber) const {
    Evidence& evidence = fiber.evidence;
    if (const Evidence* listed = objects_.evidence_on(fiber.address)) {
      evidence.mutex = listed->mutex;
      evidence.io = listed->io;
      if (listed->event) evidence.event = listed->event;
      for (const ChannelWait& wait : listed->channels) {
        const auto same = std::find_if(evidence.channels.begin(), evidence.channels.end(),
                                       [&](const ChannelWait& w) { return w.node == wait.node; });
        if (same != evidence.channels.end()) {
          *same = wait;
        } else if (fiber.stack_holds(wait.node) || evidence.selects) {
          evidence.channels.push_back(wait);
        }
      }
    }
    if (evidence.mutex) evidence.on_condition = false;
    // An earlier sleep or a closed descriptor may have left its event on the stack.
    if (evidence.names_object() && evidence.event && !evidence.selects && !evidence.io) {
      evidence.event.reset();
    }
  }

 private:
  bool may_be_object(const SampledFiber& fiber, Address word) const {
    return is_pointer(word) && !fiber.stack_holds(word) && word != fiber.address &&
           (word < layout_.image_start || word >= layout_.image_end);
  }

  void examine_words(const SampledFiber& fiber, uint32_t field) {
    each_word(fiber, [&](Address, Address word) {
      if (!may_be_object(fiber, word)) return false;
      if (objects_.evidence_on(fiber.address) != nullptr) return true;
      objects_.examine(word - field);
      return false;
    });
  }

  // Known to wait for one thing, and so not in a select, whose nodes are in the heap.
  bool is_in_plain_wait(const SampledFiber& fiber) const {
    const Evidence* listed = objects_.evidence_on(fiber.address);
    return listed != nullptr &&
           (listed->channels.empty() || fiber.stack_holds(listed->channels.front().node));
  }

  bool is_linked(Address node) const {
    const Address next = word_at(memory_, node + kWord);
    return next && word_at(memory_, next) == node &&
           word_at(memory_, word_at(memory_, node) + kWord) == node;
  }

  // Of one of Crystal's own event loops.
  std::optional<Event> read_own_event(Address address, const SampledFiber& fiber) const {
    const auto event = read_polling_event(memory_, address, fiber.address);
    if (layout_.submission_queues.empty() || (event && event->is_linked)) return event;
    const auto of_ring =
        read_ring_event(memory_, address, fiber.address, layout_.submission_queues);
    return of_ring ? of_ring : event;
  }

  // Its @resume_event and @timeout_event, which are unions of one size or another.
  void read_timers(SampledFiber& fiber) const {
    const FiberLayout& layout = layout_.fiber;
    const Object object(heap_, fiber.address, layout.name);
    Evidence& evidence = fiber.evidence;
    for (uint32_t at = layout.stack_limit + kWord; at < layout.timeout_action; at += kWord) {
      if (evidence.event || at == layout.stack_bottom || !is_pointer(object[at])) continue;
      evidence.event = read_libevent_event(heap_, object[at], fiber.address);
      if (evidence.event) continue;
      const auto event = read_own_event(object[at] + kWord, fiber);
      if (event && event->ends_select == static_cast<bool>(object[layout.timeout_action])) {
        evidence.event = event;
      }
    }
    evidence.selects = static_cast<bool>(object[layout.timeout_action]);
    // Whatever became of the timer, this wait was given one.
    if (evidence.selects && !evidence.event) evidence.event = Event();
  }

  // The structures on its own stack that name the fiber. True if one looks like a node of a ring,
  // which proves nothing by itself: closing a channel leaves its nodes linked.
  bool read_own_nodes(SampledFiber& fiber) const {
    constexpr uint32_t kStillWaits = 28;  // in a Sync::Waiter
    Evidence& evidence = fiber.evidence;
    bool has_node = false;
    each_word(fiber, [&](Address slot, Address word) {
      if (word != fiber.address) return false;
      if (!evidence.selects) {
        const auto event = read_own_event(slot - kWord, fiber);
        const std::optional<Event>& known = evidence.event;
        if (event && (!known || (!known->is_linked &&
                                 (event->is_linked || event->deadline > known->deadline)))) {
          evidence.event = event;
          if (event->is_linked && event->kind == Event::Kind::kTimer) return true;
        }
      }
      const Address waiter = slot - kWaiterFiber;
      if (fiber.stack.try_read<uint8_t>(waiter + kStillWaits) == 1 && is_own_node(fiber, waiter)) {
        evidence.on_condition = true;
      }
      has_node = has_node || evidence.on_condition || is_own_node(fiber, slot - kChannelNodeFiber);
      return evidence.on_condition;
    });
    return has_node;
  }

  bool is_own_node(const SampledFiber& fiber, Address node) const {
    if (node < fiber.stack.start()) return false;
    // Its neighbours are on other stacks, or inside the actions of a select.
    const Object links(fiber.stack, node, 2 * kWord);
    if (!is_pointer(links[0]) || !is_pointer(links[kWord])) return false;
    return is_linked(node) && (links[0] == node) == (links[kWord] == node) &&
           (links[0] == node || !fiber.stack_holds(links[0]));
  }

  // A select keeps its actions, or a context for each, in a Tuple on the stack or in an Array.
  void read_select(SampledFiber& fiber) {
    constexpr size_t kMostActions = 1024;
    constexpr size_t kWordsOfAUnion = 2;
    bool decided = false;
    each_word(fiber, [&](Address, Address word) {
      if (!may_be_object(fiber, word) || read_action(fiber, word, decided)) return false;
      const std::vector<Address> first = read_array(heap_, word, kWordsOfAUnion, 2);
      if (std::none_of(first.begin(), first.end(),
                       [&](Address item) { return read_action(fiber, item, decided); })) {
        return false;
      }
      const std::vector<Address> items = read_array(heap_, word, kWordsOfAUnion, kMostActions);
      for (const Address item : items) read_action(fiber, item, decided);
      // The rest are unknown.
      if (items.size() == kWordsOfAUnion * kMostActions) fiber.evidence.channels.emplace_back();
      return false;
    });
    // The fiber stays in the other rings until it runs again.
    if (decided) fiber.evidence = {};
  }

  bool read_action(SampledFiber& fiber, Address word, bool& decided) {
    constexpr uint32_t kContextState = 8, kContextAction = 16, kActive = 1;
    const Object object(heap_, word, 4 * kWord);
    if (object[kChannelNodeFiber] == fiber.address) return add_action(fiber, word - kWord);
    if (!object.has_type()) return false;
    if (object[kWord + kChannelNodeFiber] == fiber.address) return add_action(fiber, word);

    const Address action = object[kContextAction];
    if (word_at(heap_, action + kWord + kChannelNodeFiber) != fiber.address ||
        !add_action(fiber, action)) {
      return false;
    }
    const Object state(heap_, object[kContextState], kWord);
    decided = decided || (state.has_type() && state.number(4) == kActive + 1);
    return true;
  }

  // An action is a node, whose size depends on the channel's type, and then the channel.
  bool add_action(SampledFiber& fiber, Address address) {
    const Address node = address + kWord;
    if (!is_linked(node)) return false;
    std::vector<ChannelWait>& waits = fiber.evidence.channels;
    const auto is_this = [&](const ChannelWait& wait) { return wait.node == node; };
    if (std::any_of(waits.begin(), waits.end(), is_this)) return true;
    waits.push_back({.node = node});
    fiber.evidence.selects = true;
    const Object action(heap_, address);
    find_offset(kWord + kChannelNodeFiber, [&](uint32_t offset) {
      objects_.examine(action[offset]);
      const Evidence* listed = objects_.evidence_on(fiber.address);
      return listed != nullptr &&
             std::any_of(listed->channels.begin(), listed->channels.end(), is_this);
    });
    return true;
  }

  const Memory& heap_;
  HeapAndStacks memory_;
  const Layout& layout_;
  WaitObjects objects_;
};

}  // namespace

void find_evidence(const Memory& heap, const Layout& layout, const FiberSample& sample,
                   std::span<SampledFiber* const> wanted) {
  Search search(heap, layout, sample);
  std::vector<SampledFiber*> open;
  for (SampledFiber* fiber : wanted) {
    if (!search.look_around(*fiber)) open.push_back(fiber);
  }
  // One fiber's stack may have led to the object that another waits on.
  for (SampledFiber* fiber : open) search.conclude(*fiber);
}

}  // namespace biopsy::crystal
