#include "crystal/fibers/schedulers.h"

#include <algorithm>
#include <unordered_set>

#include "crystal/values/containers.h"
#include "crystal/values/strings.h"

namespace biopsy::crystal {
namespace {

constexpr size_t kMostThreads = 1 << 16;
constexpr size_t kLongestName = 256;

// Offsets into Fiber::ExecutionContext's types. Each is checked by a pointer that leads back.
struct Parallel {
  static constexpr uint32_t kNext = 16, kName = 40, kGlobalQueue = 64, kSchedulers = 104;
};
struct Isolated {
  static constexpr uint32_t kName = 48, kThread = 56, kFiber = 64, kEnqueued = 112, kWaiting = 113;
};
struct Scheduler {
  static constexpr uint32_t kName = 8, kContext = 16, kThread = 24, kLoop = 32, kGlobalQueue = 40,
                            kRunnables = 48;
};

// An event loop may add members of its own to each scheduler, before those above.
std::optional<Object> own_members(const Memory& heap, Address scheduler, const auto& fits) {
  for (uint32_t added = 0; added <= 4 * kWord; added += kWord) {
    const Object members(heap, scheduler + added);
    if (fits(members)) return members;
  }
  return std::nullopt;
}

class SchedulerReader {
 public:
  SchedulerReader(const Memory& heap, const Layout& layout, const std::vector<Thread>& threads)
      : heap_(heap), layout_(layout), threads_(threads) {}

  SchedulerSample read() {
    sample_.has_every_queue = layout_.threads.has_value();
    if (layout_.threads) read_threads(*layout_.threads);
    if (layout_.default_context) read_contexts();
    return std::move(sample_);
  }

 private:
  std::string text(Address string) const {
    return read_string(heap_, string, kLongestName).value_or("");
  }

  bool is_fiber(Address address) const {
    return Object(heap_, address, kWord).type_id() == layout_.fiber.type_id;
  }

  int kernel_id(const Object& thread, const ThreadLayout& layout) const {
    for (const Thread& each : threads_) {
      const uint32_t at = find_offset(
          0, [&](uint32_t offset) { return each.registers.has_pthread(thread[offset]); });
      if (at != 0 && at < layout.main_fiber) return each.id;
    }
    return threads_.size() == 1 ? threads_[0].id : 0;
  }

  void read_threads(const ThreadLayout& layout) {
    std::unordered_set<Address> seen;
    for (Address at = word_at(heap_, layout.list + kWord); at;) {
      const Object thread(heap_, at);
      if (thread.type_id() != layout.type_id || seen.size() == kMostThreads ||
          !seen.insert(at).second) {
        sample_.has_every_queue = false;
        return;
      }
      SampledScheduler& entry = sample_.schedulers.emplace_back();
      thread_objects_.push_back(at);
      entry.thread = kernel_id(thread, layout);
      if (layout.name != 0) entry.name = text(thread[layout.name]);
      // It is made on first use.
      if (layout.scheduler != 0 && thread[layout.scheduler]) {
        const Address queue = word_at(heap_, thread[layout.scheduler] + layout.run_queue);
        entry.run_queue = read_fiber_deque(heap_, queue, layout_.fiber.type_id);
        sample_.has_every_queue = sample_.has_every_queue && entry.run_queue;
      }
      if (seen.size() > 1) entry.thread_fiber = thread[layout.main_fiber];
      at = layout.next != 0 ? thread[layout.next] : Address();
    }
    if (layout.scheduler == 0 && !layout_.default_context) sample_.has_every_queue = false;
  }

  SampledScheduler& entry_of(Address thread) {
    const auto found = std::find(thread_objects_.begin(), thread_objects_.end(), thread);
    if (found == thread_objects_.end()) return sample_.schedulers.emplace_back();
    return sample_.schedulers[found - thread_objects_.begin()];
  }

  void read_contexts() {
    std::unordered_set<Address> seen;
    for (Address at = layout_.default_context; at;) {
      const Object context(heap_, at);
      if (seen.size() == kMostThreads || !seen.insert(at).second ||
          !(read_isolated(context) || read_parallel(context))) {
        sample_.has_every_queue = false;
        return;
      }
      at = context.number(Parallel::kNext - kWord) != 0 ? context[Parallel::kNext] : Address();
    }
  }

  bool read_isolated(const Object& context) {
    const auto own = own_members(heap_, context.address(), [&](const Object& members) {
      const Address fiber = members[Isolated::kFiber];
      return is_fiber(fiber) &&
             word_at(heap_, fiber + layout_.fiber.execution_context) == context.address();
    });
    if (!own) return false;
    SampledScheduler& entry = entry_of((*own)[Isolated::kThread]);
    entry.context = text((*own)[Isolated::kName]);
    entry.run_queue.emplace(own->byte(Isolated::kEnqueued) == 1 ? 1 : 0, (*own)[Isolated::kFiber]);
    return true;
  }

  bool read_parallel(const Object& context) {
    const std::string name = text(context[Parallel::kName]);
    const std::vector<Address> schedulers =
        read_array(heap_, context[Parallel::kSchedulers], 1, kMostThreads);
    for (const Address address : schedulers) {
      const auto own = own_members(heap_, address, [&](const Object& members) {
        return members[Scheduler::kContext] == context.address() &&
               members[Scheduler::kGlobalQueue] == context[Parallel::kGlobalQueue];
      });
      if (!own || sample_.schedulers.size() > kMostThreads) return false;
      const Object& scheduler = *own;
      SampledScheduler& entry = entry_of(scheduler[Scheduler::kThread]);
      entry.name = text(scheduler[Scheduler::kName]);
      entry.context = name;
      entry.loop_fiber = scheduler[Scheduler::kLoop];
      entry.run_queue = read_runnables(scheduler[Scheduler::kRunnables]);
      if (!entry.run_queue) return false;
    }
    const auto shared = read_global_queue(context[Parallel::kGlobalQueue]);
    if (shared && !shared->empty()) {
      sample_.schedulers.push_back({.name = "shared queue", .context = name, .run_queue = shared});
    }
    return shared && !schedulers.empty();
  }

  std::optional<std::vector<Address>> read_runnables(Address address) const {
    constexpr uint32_t kHead = 16, kTail = 20, kBuffer = 24, kSlots = 256;
    const Object ring(heap_, address, kBuffer);
    if (!ring.has_type() || ring.number(kTail) - ring.number(kHead) > kSlots) return std::nullopt;
    std::vector<Address> fibers;
    for (uint32_t index = ring.number(kHead); index != ring.number(kTail); ++index) {
      fibers.push_back(word_at(heap_, address + kBuffer + uint64_t{index % kSlots} * kWord));
      if (!is_fiber(fibers.back())) return std::nullopt;
    }
    return fibers;
  }

  std::optional<std::vector<Address>> read_global_queue(Address address) const {
    constexpr uint32_t kHead = 24;
    std::vector<Address> fibers;
    std::unordered_set<Address> seen;
    for (Address fiber = word_at(heap_, address + kHead); fiber;
         fiber = word_at(heap_, fiber + layout_.fiber.execution_context + kWord)) {
      if (!is_fiber(fiber) || !seen.insert(fiber).second) return std::nullopt;
      fibers.push_back(fiber);
    }
    return fibers;
  }

  const Memory& heap_;
  const Layout& layout_;
  const std::vector<Thread>& threads_;
  std::vector<Address> thread_objects_;  // of the first entries of the sample
  SchedulerSample sample_;
};

}  // namespace

SchedulerSample sample_schedulers(const Memory& heap, const Layout& layout,
                                  const std::vector<Thread>& threads) {
  return SchedulerReader(heap, layout, threads).read();
}

bool waits_in_isolation(const Memory& heap, const Layout& layout, Address fiber) {
  const auto own = own_members(heap, word_at(heap, fiber + layout.fiber.execution_context),
                               [&](const Object& each) { return each[Isolated::kFiber] == fiber; });
  return own && own->byte(Isolated::kWaiting) == 1;
}

}  // namespace biopsy::crystal
