#include "ruby/profiler/parked_fibers.h"

#include <algorithm>

#include "ruby/fibers/heap_fibers.h"

namespace biopsy::ruby {
namespace {

constexpr size_t kRefreshedPerTick = 16;
constexpr Duration kShortestRest = std::chrono::milliseconds(100);
constexpr int kRestPerSearchTime = 20;

class StopsWhenSet : public Monitor {
 public:
  explicit StopsWhenSet(const std::atomic<bool>& flag) : flag_(flag) {}

  void check() override {
    if (flag_) throw Error("the profile has ended.");
  }

 private:
  const std::atomic<bool>& flag_;
};

}  // namespace

ParkedFibers::ParkedFibers(const Memory& memory, const VmRoots& roots, StackReader& reader,
                           Owners& owners, Profile& profile, Monitor& monitor)
    : memory_(memory), roots_(roots), reader_(reader), owners_(owners), profile_(profile) {
  const Search first = search(monitor);
  has_missed_heap_ = !first.fibers;
  adopt(first);
}

ParkedFibers::Search ParkedFibers::search(Monitor& monitor) const try {
  const auto start = Clock::now();
  auto found = find_heap_fibers(memory_, roots_, monitor);
  return {.fibers = found ? std::optional(std::move(found->fibers)) : std::nullopt,
          .took = Clock::now() - start};
} catch (const UnreadableMemory&) {
  return {};
}

void ParkedFibers::adopt(const Search& found) {
  next_search_ = Clock::now() + std::max(kShortestRest, found.took * kRestPerSearchTime);
  if (!found.fibers) return;
  has_missed_heap_ = false;
  for (const Address address : *found.fibers) {
    if (!fibers_.contains(address)) unread_.push_back(address);
  }
}

void ParkedFibers::keep_searching() {
  if (search_.valid()) {
    if (search_.wait_for(Duration()) == std::future_status::ready) adopt(search_.get());
  } else if (Clock::now() >= next_search_) {
    search_ = std::async(std::launch::async, [this] {
      StopsWhenSet monitor(is_closing_);
      return search(monitor);
    });
  }
}

void ParkedFibers::tick(const Threads& threads) {
  keep_searching();
  std::vector<Address> current;
  for (const auto& [address, thread] : threads) {
    if (thread.fiber_number != 0) current.push_back(thread.fiber.address);
  }
  std::ranges::sort(current);
  const auto visit = [&](Address address) {
    if (!std::ranges::binary_search(current, address)) refresh(address, threads);
  };

  for (const Address address : unread_) visit(address);
  for (size_t left = std::min(kRefreshedPerTick, fibers_.size()); left > 0 && !fibers_.empty();
       --left) {
    const auto next = fibers_.upper_bound(last_refreshed_);
    last_refreshed_ = (next != fibers_.end() ? next : fibers_.begin())->first;
    visit(last_refreshed_);
  }
  for (const Address address : current) {
    if (const auto found = fibers_.find(address); found != fibers_.end()) move(found->second, {});
  }
  unread_ = std::move(current);

  for (const auto& [spot, count] : crowds_) {
    profile_.add_owned(spot.first, spot.second, static_cast<double>(count));
  }
}

void ParkedFibers::refresh(Address address, const Threads& threads) {
  const Layout& at = roots_.layout;
  const CachedMemory memory(memory_);
  const Objects objects(memory, at);
  const auto word = [&](Address from) {
    return Address(memory.try_read<uint64_t>(from).value_or(0));
  };
  Fiber& fiber = fibers_[address];

  // One that was freed no longer has its object, and one whose thread has ended cannot run again.
  const auto thread = threads.find(word(address + at.fiber_context + at.context_thread));
  std::optional<FiberIdentity> identity;
  if (thread != threads.end() && word(word(address + at.fiber_self) + at.data_pointer) == address &&
      memory.try_read<uint8_t>(address + at.fiber_status) &&
      status_of_fiber(objects, address) != FiberStatus::kTerminated) {
    identity = identify_fiber(objects, thread->first, address,
                              word(thread->first + at.thread_root_fiber) == address);
  }
  if (!identity) {
    move(fiber, {});
    fibers_.erase(address);
    return;
  }
  if (fiber.identity != *identity) {
    fiber.identity = *identity;
    fiber.owner = owners_.of(thread->second, *identity);
  }
  // If it has been resumed since the threads were read, it was parked until a moment ago.
  if (status_of_fiber(objects, address) != FiberStatus::kSuspended) return;

  trail_.extent = fiber.extent;
  const auto reading = reader_.read(identity->context, {}, trail_);
  fiber.extent = trail_.extent;
  const bool is_known = reading && reading->is_whole && reading->stack != kEmptyStack;
  move(fiber, is_known ? std::optional(Spot(fiber.owner, reading->stack)) : std::nullopt);
}

void ParkedFibers::move(Fiber& fiber, std::optional<Spot> spot) {
  if (spot) ++crowds_[*spot];
  if (fiber.spot && --crowds_[*fiber.spot] == 0) crowds_.erase(*fiber.spot);
  fiber.spot = spot;
}

}  // namespace biopsy::ruby
