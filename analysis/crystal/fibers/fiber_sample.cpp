#include "crystal/fibers/fiber_sample.h"

#include <algorithm>
#include <unordered_map>

#include "base/share_out.h"
#include "crystal/fibers/context_switch.h"
#include "crystal/fibers/fiber_list.h"
#include "crystal/fibers/prefault.h"
#include "crystal/fibers/waits/wait_search.h"

namespace biopsy::crystal {
namespace {

// Up to so many, every stack is read inside the stop.
constexpr size_t kFewFibers = 250;

// What the stop takes, for each fiber and for each stack that is read inside it.
constexpr Duration kCostOfAFiber = std::chrono::nanoseconds(400);
constexpr Duration kCostOfAStack = std::chrono::microseconds(15);

// Deep stacks lose their outer frames, rather than keep the target waiting.
constexpr uint64_t kMostBytesOfAStack = 1 << 20;
constexpr uint64_t kBytesForDeepStacks = 64 << 20;
constexpr uint64_t kBytesOfAShallowStack = 8 << 10;

using Fibers = std::vector<SampledFiber*>;

Address start_of_copy(const SampledFiber& fiber) {
  if (fiber.thread == nullptr) return fiber.stack_top;
  return std::max(fiber.thread->registers.start_of_live_stack(), fiber.stack_limit);
}

// A few at a time, so that what is read again stays in the processor's cache.
void compare_stacks(const Memory& memory, std::span<SampledFiber* const> fibers) {
  constexpr size_t kBatchBytes = 64 << 10;
  std::string now;
  std::vector<Memory::Piece> pieces;
  for (; !fibers.empty(); fibers = fibers.subspan(pieces.size())) {
    now.resize(std::max({now.size(), kBatchBytes, fibers[0]->stack.bytes().size()}));
    pieces.clear();
    auto room = std::as_writable_bytes(std::span(now));
    for (const SampledFiber* fiber : fibers) {
      const size_t bytes = fiber->stack.bytes().size();
      if (bytes > room.size()) break;
      pieces.push_back({fiber->stack.start(), room.first(bytes)});
      room = room.subspan(bytes);
    }
    memory.read_pieces(pieces);
    for (size_t index = 0; index < pieces.size(); ++index) {
      fibers[index]->has_moved =
          fibers[index]->stack.bytes() != MemoryView({}, pieces[index].into).bytes();
    }
  }
}

}  // namespace

std::unique_ptr<std::byte[]> copy_stacks(const Memory& memory, const Fibers& fibers) {
  uint64_t spare_bytes = kBytesForDeepStacks;
  std::vector<size_t> lengths;
  size_t total = 0;
  for (const SampledFiber* fiber : fibers) {
    const Address start = start_of_copy(*fiber);
    const uint64_t used = fiber->stack_holds(start) ? fiber->stack_bottom - start : 0;
    const uint64_t length =
        std::min({used, kMostBytesOfAStack, kBytesOfAShallowStack + spare_bytes});
    spare_bytes -= length - std::min(length, kBytesOfAShallowStack);
    total += lengths.emplace_back(length);
  }
  std::unique_ptr<std::byte[]> block(new std::byte[total]);
  prefault(block.get(), total);
  std::vector<Memory::Piece> pieces(fibers.size());
  for (size_t index = 0, at = 0; index < fibers.size(); at += lengths[index++]) {
    pieces[index] = {start_of_copy(*fibers[index]), {block.get() + at, lengths[index]}};
  }
  memory.read_pieces(pieces);
  for (size_t index = 0; index < fibers.size(); ++index) {
    SampledFiber& fiber = *fibers[index];
    Memory::Piece& piece = pieces[index];
    if (fiber.thread != nullptr && piece.into.empty()) {  // the red zone is not mapped yet
      piece = {fiber.thread->registers.stack_pointer(), {piece.into.data(), lengths[index]}};
      memory.read_pieces({&piece, 1});
    }
    fiber.stack = MemoryView(piece.address, piece.into);
  }
  return block;
}

size_t mark_moved(const Memory& memory, const Fibers& fibers) {
  constexpr size_t kShare = 1024;
  share_out(fibers.size(), kShare, [&](size_t from, size_t to) {
    compare_stacks(memory, std::span(fibers).subspan(from, to - from));
  });
  return std::ranges::count_if(fibers, &SampledFiber::has_moved);
}

namespace {

void reserve(std::vector<SampledFiber>& fibers, size_t count) {
  fibers.reserve(count);
  prefault(fibers.data(), count * sizeof(SampledFiber));
}

class Sampler {
 public:
  Sampler(Target& target, const Layout& layout) : target_(target), layout_(layout), heap_(target) {}

  // Reads the fibers of the running target, and their stacks too if there are many.
  void read_ahead(size_t expected) {
    reserve(earlier_.fibers, expected);
    walk_fiber_list(heap_, layout_, earlier_);
    stacks_in_stop_ = earlier_.fibers.size();
    if (earlier_.fibers.size() <= kFewFibers) return;
    Fibers parked;
    for (SampledFiber& fiber : earlier_.fibers) {
      if (fiber.resumable) parked.push_back(&fiber);
    }
    earlier_.blocks.push_back(copy_stacks(target_, parked));
    stacks_in_stop_ -= parked.size();
  }

  // Takes a sample, with those of the earlier stacks that are still good. Returns how many of
  // them then turned out to have changed.
  size_t take_sample() {
    const size_t count = earlier_.fibers.size();
    target_.check_stop(count * kCostOfAFiber + stacks_in_stop_ * kCostOfAStack);
    for (SampledFiber& fiber : earlier_.fibers) {
      if (!fiber.stack.bytes().empty() && !fiber.has_moved) reusable_.push_back(&fiber);
    }
    FiberSample sample;
    sample.blocks = std::move(earlier_.blocks);
    reserve(sample.fibers, count + count / 16);

    Fibers reused;
    reused.reserve(count);
    sample.pause = earlier_.pause + target_.while_stopped([&](const std::vector<Thread>& threads) {
      sample.threads = threads;
      read_stopped(sample, reused);
    });
    if (!reused.empty()) find_evidence(CachedMemory(target_), layout_, sample, reused);
    stacks_in_stop_ = mark_moved(target_, reused);
    reusable_.clear();
    places_.clear();
    next_reusable_ = 0;
    earlier_ = std::move(sample);
    return stacks_in_stop_;
  }

  FiberSample finish() { return std::move(earlier_); }

 private:
  void read_stopped(FiberSample& sample, Fibers& reused) {
    sample.time = target_.monotonic_time();
    if (sample.time) *sample.time += lead_of_timers_;
    heap_.refresh();
    walk_fiber_list(heap_, layout_, sample);
    sample.scheduling = sample_schedulers(heap_, layout_, sample.threads);

    find_running_fibers(sample);
    Fibers fresh;
    for (SampledFiber& fiber : sample.fibers) {
      (reuse_stack(fiber) ? reused : fresh).push_back(&fiber);
    }
    sample.blocks.push_back(copy_stacks(target_, fresh));
    find_evidence(heap_, layout_, sample, fresh);
  }

  // Both lists are oldest first, so a fiber is found by passing over those that have ended.
  bool reuse_stack(SampledFiber& fiber) {
    constexpr size_t kMostEndedInARow = 64;
    const auto begin = reusable_.begin() + static_cast<ptrdiff_t>(next_reusable_);
    const auto end = begin + static_cast<ptrdiff_t>(
                                 std::min(kMostEndedInARow, reusable_.size() - next_reusable_));
    auto found = std::find_if(begin, end, [&](auto* old) { return old->address == fiber.address; });
    if (found == end) {
      if (end == reusable_.end()) return false;
      if (places_.empty()) {
        for (size_t at = 0; at < reusable_.size(); ++at) places_[reusable_[at]->address] = at;
      }
      const auto place = places_.find(fiber.address);
      if (place == places_.end()) return false;
      found = reusable_.begin() + static_cast<ptrdiff_t>(place->second);
    }
    next_reusable_ = found - reusable_.begin() + 1;
    SampledFiber& old = **found;
    if (fiber.thread != nullptr || !fiber.resumable || old.thread != nullptr ||
        old.stack_top != fiber.stack_top || old.proc != fiber.proc) {
      return false;
    }
    fiber.stack = old.stack;
    return true;
  }

  Target& target_;
  const Layout& layout_;
  CachedMemory heap_;
  Duration lead_of_timers_ = target_.lead_of_timers();
  FiberSample earlier_;
  size_t stacks_in_stop_ = 0;  // as far as can be foreseen
  Fibers reusable_;            // of the earlier fibers
  size_t next_reusable_ = 0;
  std::unordered_map<Address, size_t> places_;  // in reusable_; made only if it is needed
};

}  // namespace

void find_running_fibers(FiberSample& sample) {
  std::vector<std::pair<Address, const Thread*>> pointers;
  pointers.reserve(sample.threads.size());
  for (const Thread& thread : sample.threads) {
    pointers.emplace_back(thread.registers.stack_pointer(), &thread);
  }
  std::sort(pointers.begin(), pointers.end());
  for (SampledFiber& fiber : sample.fibers) {
    const auto inside = std::partition_point(pointers.begin(), pointers.end(), [&](auto& each) {
      return each.first < fiber.stack_limit;
    });
    if (inside != pointers.end() && fiber.stack_holds(inside->first)) fiber.thread = inside->second;
  }
}

FiberSample sample_fibers(Target& target, const Layout& layout, Monitor& monitor) {
  Sampler sampler(target, layout);
  // A stack and its guard page are two mappings.
  if (target.is_live()) sampler.read_ahead(target.recent_mappings()->size() / 2);
  monitor.check();
  // A stack that changed may have been read half-way through, so those get a stop of their own.
  if (sampler.take_sample() > 0) {
    monitor.check();
    sampler.take_sample();
  }
  return sampler.finish();
}

}  // namespace biopsy::crystal
