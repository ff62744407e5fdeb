#include "ruby/fibers/waits.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "ruby/fibers/lock_owners.h"

namespace biopsy::ruby {
namespace {

using Kind = Wait::Kind;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}

template <typename Map>
typename Map::mapped_type find_in(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

}  // namespace

Waits::Waits(const Target& target, const Objects& objects, Backtraces& backtraces,
             const std::vector<SampledThread>& threads, const std::vector<SampledFiber>& fibers,
             std::optional<Duration> now)
    : target_(target),
      objects_(objects),
      backtraces_(backtraces),
      now_(now),
      all_threads_(threads),
      all_fibers_(fibers) {
  for (const SampledThread& thread : threads) threads_[thread.address] = &thread;
  for (const SampledFiber& fiber : fibers) {
    if (fiber.status == FiberStatus::kTerminated || thread_of(fiber) == nullptr) continue;
    fibers_[fiber.address] = &fiber;
    if (fiber.resumer && fiber.is_from_stop) resumed_by_[fiber.resumer] = &fiber;
    if (fiber.serial != 0) by_thread_and_serial_[{fiber.thread, fiber.serial}] = &fiber;
  }
  for (const SampledThread& thread : threads) {
    if (thread.awaited_mutex) awaited_owners_.insert(fiber_of(thread.mutex_owner));
  }
}

const SampledThread* Waits::thread_of(const SampledFiber& fiber) const {
  return find_in(threads_, fiber.thread);
}

Address Waits::id_of(const SampledFiber& fiber) const {
  const SampledThread* thread = thread_of(fiber);
  if (thread != nullptr && thread->root_fiber == fiber.address) return thread->object;
  return fiber.object ? fiber.object : fiber.address;
}

std::string Waits::describe_descriptor(int number) const {
  const std::string what = target_.describe_descriptor(number);
  return fmt::format("fd {}{}{}", number, what.empty() ? "" : ", ", what);
}

std::string Waits::time_left(const SystemCall& call) const {
  std::optional<Duration> left = call.time_left;
  if (call.deadline && now_) left = std::max(*call.deadline - *now_, Duration::zero());
  if (call.most_left) return fmt::format("at most {} left", format_duration(*call.most_left));
  return left ? format_duration(*left) + " left" : "";
}

const SampledFiber* Waits::fiber_of(const MutexOwner& owner) const {
  if (owner.serial != 0) return find_in(by_thread_and_serial_, {owner.thread, owner.serial});
  // Where a thread owns it, the fiber that the thread is on can release it.
  const SampledThread* thread = find_in(threads_, owner.thread);
  return find_in(fibers_, thread != nullptr ? thread->fiber : owner.fiber);
}

Wait Waits::wait_for_mutex(Address lock, Address mutex, const MutexOwner& owner) const {
  Wait wait{.kind = Kind::kMutex, .address = lock, .objects = {lock}};
  if (lock != mutex) {
    wait.detail = "a Monitor";
    wait.objects.push_back(mutex);
  } else if (!objects_.pointer(mutex, 8)) {  // it has no class
    wait.detail = "Ruby's own, for loading code";
  }
  if (const SampledFiber* fiber = fiber_of(owner)) wait.depends_on = id_of(*fiber);
  return wait;
}

Wait Waits::wait_for_file_lock(int descriptor) const {
  const FileLock lock = target_.file_lock_of(descriptor);
  Wait wait{.kind = Kind::kIo,
            .detail = "a lock on " + describe_descriptor(descriptor),
            .is_file_lock = true,
            .owner_waits_for_us = lock.waits_for_us};
  if (lock.pid != 0) {
    wait.detail += fmt::format(", held by process {}{}", lock.pid,
                               lock.waits_for_us ? ", which waits for a lock of this one" : "");
  }
  if (!lock.descriptor) return wait;
  if (const auto* owner = fiber_with_descriptor(objects_, all_fibers_, *lock.descriptor)) {
    wait.depends_on = id_of(*owner);
  } else {
    wait.detail += fmt::format(", held through fd {} of this process", *lock.descriptor);
  }
  return wait;
}

Wait Waits::wait_for_autoload(const SampledThread& thread) const {
  const SampledThread* loader = autoloading_thread(objects_, all_threads_, thread);
  const SampledFiber* owner = loader != nullptr ? find_in(fibers_, loader->fiber) : nullptr;
  if (owner == nullptr) return {};
  return {
      .kind = Kind::kMutex, .detail = "Ruby's own, for loading code", .depends_on = id_of(*owner)};
}

Wait Waits::wait_for_queue(Address queue, bool is_sized, bool pushes) const {
  const Layout& at = objects_.layout();
  Wait wait{.kind = Kind::kQueue,
            .address = queue,
            .detail = pushes ? "push" : "pop",
            .objects = {queue},
            .is_sending = pushes};
  const Address data = objects_.data(queue);
  const Address items = objects_.pointer(data, at.queue_items);
  if (objects_.type_of(items) != ValueType::kArray) return wait;
  const uint64_t count = objects_.array_length(items);
  const uint64_t limit = is_sized ? objects_.number(data, at.queue_limit) : 0;
  wait.detail += limit != 0 && limit <= (pushes ? count : UINT32_MAX)
                     ? fmt::format(", {} of {} items", count, limit)
                     : fmt::format(", {} item{}", count, count == 1 ? "" : "s");
  return wait;
}

// The descriptors in the first two arguments of IO.select.
Wait Waits::wait_in_select(const SampledFiber& fiber, size_t frame) const {
  constexpr uint64_t kMostNamed = 4;
  Wait wait{.kind = Kind::kSelect};
  if (frame + 1 >= fiber.frames.size()) return wait;
  const Address receiver = fiber.frames[frame + 1].stack_top;
  if (objects_.pointer(receiver, 0) != fiber.frames[frame].self) return wait;
  std::vector<std::string> named;
  uint64_t total = 0;
  for (const int argument : {1, 2}) {
    const Address list = objects_.pointer(receiver, argument * 8L);
    total += objects_.array_length(list);
    for (uint64_t index = 0; index < kMostNamed && named.size() < kMostNamed; ++index) {
      const auto number = objects_.descriptor(objects_.array_at(list, index));
      if (number) named.push_back(describe_descriptor(*number));
      if (!wait.descriptor) wait.descriptor = number;
    }
  }
  if (!named.empty() && total > named.size()) {
    named.push_back(fmt::format("{} more", total - named.size()));
  }
  wait.detail = join(named, "; ");
  return wait;
}

// The wait of a primitive that is known to be blocked.
Wait Waits::wait_in(const SampledFiber& fiber, size_t frame, const SystemCall& call) {
  const Backtraces::Place& place = backtraces_.place_of(fiber.frames[frame]);
  const std::string& method = place.method;
  const Address self = fiber.frames[frame].self;
  const std::string type = objects_.data_name(self);
  if (!place.is_primitive) return {};

  // A ConditionVariable waits by calling Mutex#sleep.
  const bool sleeps = type == "mutex" && method == "sleep" && frame + 1 < fiber.frames.size();
  const Address condition = sleeps ? fiber.frames[frame + 1].self : self;
  if (objects_.data_name(condition) == "condvar") {
    return {.kind = Kind::kCondition,
            .address = condition,
            .detail = time_left(call),
            .objects = {condition}};
  }
  if (method == "sleep") return {.kind = Kind::kSleep, .detail = time_left(call)};
  if (is_one_of(type, {"mutex", "monitor"}) &&
      is_one_of(method, {"lock", "enter", "synchronize", "mon_enter", "mon_synchronize"})) {
    const Address mutex = mutex_of(objects_, self);
    if (!mutex) return {.kind = Kind::kMutex, .address = self};
    const bool is_from_stop = mutex == fiber.awaited_mutex;
    Wait wait = wait_for_mutex(self, mutex,
                               is_from_stop ? fiber.mutex_owner : owner_of_mutex(objects_, mutex));
    if (is_from_stop && wait.depends_on && wait.depends_on != id_of(fiber)) {
      wait.may_end_by_itself = is_inside_timeout(fiber);
      wait.objects.clear();  // its scheduler can always reach it
    }
    return wait;
  }
  if (is_queue_type(type) && !method.empty()) {
    return wait_for_queue(self, is_sized_queue_type(type),
                          is_one_of(method, {"push", "<<", "enq"}));
  }
  if (type == "VM/thread" && is_one_of(method, {"join", "value"})) {
    return {.kind = Kind::kJoin,
            .address = self,
            .detail = time_left(call),
            .depends_on = self,
            .objects = {self}};
  }
  if (is_one_of(place.frame.function, {"IO.select", "Kernel#select", "Kernel.select"})) {
    return wait_in_select(fiber, frame);
  }
  // The event loop of nio4r or io-event.
  if (method == "select") return {.kind = Kind::kSelect, .detail = place.frame.function};
  if (call.is_file_lock && call.descriptor) return wait_for_file_lock(*call.descriptor);
  if (const auto number = call.descriptor ? call.descriptor : objects_.descriptor(self)) {
    return {.kind = Kind::kIo, .detail = describe_descriptor(*number), .descriptor = number};
  }
  return {.detail = place.frame.function};
}

// Timeout.timeout and a scheduler's timers raise in the fiber, which ends any wait.
bool Waits::is_inside_timeout(const SampledFiber& fiber) {
  return std::any_of(fiber.frames.begin(), fiber.frames.end(), [&](const SampledFrame& frame) {
    const Frame& place = backtraces_.place_of(frame).frame;
    return place.file.ends_with("/timeout.rb") || place.function.ends_with("Timeout#call") ||
           place.function.ends_with("#with_timeout");
  });
}

bool Waits::may_time_out(const SampledFiber& fiber) {
  size_t steps = 0;
  for (const SampledFiber* link = &fiber; link != nullptr; link = find_in(fibers_, link->resumer)) {
    if (is_inside_timeout(*link) || ++steps > fibers_.size()) return true;
  }
  return false;
}

Wait Waits::wait_of_current(const SampledFiber& fiber, const SampledThread& thread) {
  Wait wait;
  if (thread.awaited_mutex) {
    const Address self = fiber.frames.empty() ? Address() : fiber.frames.front().self;
    wait = wait_for_mutex(objects_.data_name(self) == "monitor" ? self : thread.awaited_mutex,
                          thread.awaited_mutex, thread.mutex_owner);
    // It is free, or was just handed over.
    if (wait.depends_on == id_of(fiber)) wait.depends_on = {};
    if (!wait.depends_on) return wait;
  } else if (!fiber.frames.empty()) {
    SystemCall call = thread.call.value_or(SystemCall{});
    // Ruby polls in some waits that have no limit.
    if (thread.status == ThreadStatus::kStoppedForever) call = {};
    wait = wait_in(fiber, 0, call);
    if (wait.kind == Kind::kMutex) return wait;  // its owner was read after the stop
    if (wait.kind == Kind::kOther && wait.detail.empty() &&
        thread.status == ThreadStatus::kStoppedForever) {
      wait = wait_for_autoload(thread);
    }
    // Its timer may have fired without having woken it yet.
    if (thread.last_deadline != Duration::zero() &&
        (!now_ || std::chrono::abs(*now_ - thread.last_deadline) < std::chrono::seconds(1))) {
      return wait;
    }
  }
  const bool is_for_ever = thread.status == ThreadStatus::kStoppedForever;
  // An M:N thread that is parked is in no call, unless it has a deadline.
  const bool has_no_limit = is_for_ever || (thread.call ? thread.call->is_untimed : !thread.native);
  if (!has_no_limit || thread.is_interrupted || !fiber.error.empty() || may_time_out(fiber)) {
    return wait;
  }
  wait.is_untimed = true;
  const bool is_on_fibers = is_for_ever && (wait.depends_on || !wait.objects.empty());
  const bool is_on_own_lock = wait.is_file_lock && (wait.depends_on || wait.owner_waits_for_us);
  wait.may_end_by_itself = !is_on_fibers && !is_on_own_lock;
  return wait;
}

Wait Waits::wait_of_parked(const SampledFiber& fiber, const SampledThread& thread) {
  if (const SampledFiber* resumed = find_in(resumed_by_, fiber.address)) {
    return {.kind = Kind::kResume,
            .address = id_of(*resumed),
            .detail = "has resumed another fiber",
            .depends_on = id_of(*resumed),
            .may_end_by_itself = !fiber.is_from_stop || static_cast<bool>(thread.scheduler),
            .objects = {id_of(*resumed)}};
  }
  // Under a fiber scheduler, the primitive is the frame that called one of its hooks.
  for (size_t frame = 0; thread.scheduler && frame + 1 < fiber.frames.size(); ++frame) {
    if (fiber.frames[frame].self == thread.scheduler &&
        fiber.frames[frame + 1].self != thread.scheduler &&
        backtraces_.place_of(fiber.frames[frame + 1]).is_primitive &&
        is_one_of(backtraces_.place_of(fiber.frames[frame]).method,
                  {"block", "kernel_sleep", "io_wait", "io_read", "io_write", "io_select",
                   "process_wait", "address_resolve"})) {
      return wait_in(fiber, frame + 1, {});
    }
  }
  // Only its own thread can resume it, and so have it let go of the lock that others wait for.
  const SampledFiber* current = find_in(fibers_, thread.fiber);
  if (awaited_owners_.contains(&fiber) && !thread.scheduler && current != nullptr) {
    return {.kind = Kind::kResume,
            .detail = "waits to be resumed",
            .depends_on = id_of(*current),
            .may_end_by_itself = false};
  }
  // One that nobody will resume is garbage, like an abandoned Enumerator, and is not stuck.
  return {.kind = Kind::kResume, .detail = "waits to be resumed", .objects = {id_of(fiber)}};
}

Wait Waits::wait_of(const SampledFiber& fiber, const SampledThread& thread) try {
  return thread.fiber == fiber.address ? wait_of_current(fiber, thread)
                                       : wait_of_parked(fiber, thread);
} catch (const Error&) {
  return {};
}

}  // namespace biopsy::ruby
