#pragma once

#include <atomic>
#include <future>

#include "ruby/profiler/owners.h"
#include "ruby/profiler/stack_reader.h"

namespace biopsy::ruby {

// Samples the fibers that have no thread. They are many and seldom move, so a tick reads a few of
// them in turn, and counts the others where they were last seen.
class ParkedFibers {
 public:
  using Threads = std::map<Address, WatchedThread>;

  // Searches the heap for them once before it returns, and later in the background.
  ParkedFibers(const Memory& memory, const VmRoots& roots, StackReader& reader, Owners& owners,
               Profile& profile, Monitor& monitor);
  ParkedFibers(const ParkedFibers&) = delete;
  ~ParkedFibers() { is_closing_ = true; }

  void tick(const Threads& threads);

  bool has_missed_heap() const { return has_missed_heap_; }

 private:
  struct Search {
    std::optional<std::vector<Address>> fibers;
    Duration took{};
  };

  using Spot = std::pair<OwnerId, StackId>;

  struct Fiber {
    FiberIdentity identity;
    OwnerId owner = 0;
    std::optional<Spot> spot;
    StackCopy::Extent extent;
  };

  Search search(Monitor& monitor) const;
  void adopt(const Search& found);
  void keep_searching();
  void refresh(Address address, const Threads& threads);
  void move(Fiber& fiber, std::optional<Spot> spot);

  const Memory& memory_;
  const VmRoots& roots_;
  StackReader& reader_;
  Owners& owners_;
  Profile& profile_;

  std::map<Address, Fiber> fibers_;
  std::map<Spot, uint64_t> crowds_;  // how many are at each spot
  std::vector<Address> unread_;      // just found, or on a thread at the last tick
  Address last_refreshed_;
  StackReader::Trail trail_;
  bool has_missed_heap_ = false;

  Clock::time_point next_search_;
  std::atomic<bool> is_closing_ = false;
  std::future<Search> search_;  // last, since its destructor waits for a user of the rest
};

}  // namespace biopsy::ruby
