#include "ruby/cpu_time/thread_watcher.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "ruby/cpu_time/machine.h"
#include "target/kernel_threads.h"

namespace biopsy::ruby {
namespace {

using State = WatchedThread::State;

constexpr size_t kThreadsSurveyedPerLook = 8;

// In a slower look we were descheduled, and what was read may be of different fibers.
constexpr Duration kSlowestLook = std::chrono::milliseconds(2);

State state_without_gvl(const SampledThread& thread) {
  if (thread.status == ThreadStatus::kRunnable) return State::kRunnable;
  return thread.is_outside_gvl ? State::kOutsideGvl : State::kWaiting;
}

// glibc describes the member for debuggers: its bits, its count and its offset.
std::optional<uint32_t> find_kernel_id_offset(const Memory& memory, const Interpreter& ruby) {
  if (const auto description = ruby.find("_thread_db_pthread_tid")) {
    return memory.try_read<uint32_t>(*description + 8);
  }
  if (!ruby.find("gnu_get_libc_version")) return std::nullopt;
  return own_machine().thread_id_offset_of_old_glibc;
}

// Other C libraries do not, but musl has only pointers and a canary before it.
std::optional<uint32_t> probe_kernel_id_offset(const Target& target, const VmRoots& roots) {
  constexpr uint32_t kLatest = 128;
  const auto* kernel = dynamic_cast<const KernelThreads*>(&target);
  if (kernel == nullptr) return std::nullopt;
  const Objects objects(target, roots.layout);
  const Address main = pthread_of(objects, objects.pointer(roots.vm, roots.layout.vm_main_thread));
  const int id = kernel->own_id_of_main_thread();
  for (uint32_t offset = 0; offset < kLatest; offset += sizeof(Address)) {
    if (target.try_read<int>(main + offset) == id) return offset;
  }
  return std::nullopt;
}

}  // namespace

Address pthread_of(const Objects& objects, Address thread) {
  const Layout& at = objects.layout();
  const auto follow = [&](Address from, int32_t offset) {
    return Address(from ? objects.memory().try_read<uint64_t>(from + offset).value_or(0) : 0);
  };
  return follow(at.thread_native == kAbsent ? thread : follow(thread, at.thread_native),
                at.native_pthread);
}

std::optional<FiberIdentity> identify_fiber(const Objects& objects, Address thread, Address fiber,
                                            bool is_root) try {
  const Layout& at = objects.layout();
  const Address context = fiber + at.fiber_context;
  if (objects.pointer(context, at.context_fiber) != fiber ||
      objects.pointer(context, at.context_thread) != thread) {
    return std::nullopt;
  }
  FiberIdentity identity{.id = is_root ? objects.pointer(thread, at.thread_self)
                                       : objects.pointer(fiber, at.fiber_self),
                         .address = fiber,
                         .context = context,
                         .thread = thread,
                         .proc = is_root ? objects.pointer(thread, at.thread_proc)
                                         : objects.pointer(fiber, at.fiber_proc),
                         .serial = objects.number(context, at.context_serial),
                         .is_root = is_root};
  if (!identity.id) return std::nullopt;
  if (objects.type_of(identity.proc) == ValueType::kData) {
    identity.code = objects.pointer(objects.data(identity.proc), at.block_iseq);
  }
  return identity;
} catch (const UnreadableMemory&) {
  return std::nullopt;
}

ThreadWatcher::ThreadWatcher(const Target& target, const Interpreter& ruby, const VmRoots& roots)
    : memory_(target),
      at_(roots.layout),
      vm_(roots.vm),
      collector_(find_collector(target, ruby, roots)),
      kernel_id_offset_(find_kernel_id_offset(target, ruby)),
      for_survey_(target),
      for_holders_(target) {
  if (!kernel_id_offset_) kernel_id_offset_ = probe_kernel_id_offset(target, roots);
}

bool ThreadWatcher::look() {
  if (++looks_since_survey_ * kThreadsSurveyedPerLook >= threads_.size()) survey();
  for (int attempt = 0; attempt < 3; ++attempt) {
    if (read_holders()) return true;
  }
  for (auto& [address, thread] : threads_) thread.state = State::kUnknown;
  looks_since_survey_ = threads_.size();
  return false;
}

bool ThreadWatcher::still_exists(const FiberIdentity& fiber) const {
  return identify_fiber(Objects(memory_, at_), fiber.thread, fiber.address, fiber.is_root) == fiber;
}

void ThreadWatcher::survey() {
  looks_since_survey_ = 0;
  for_survey_.start_round();
  const Objects objects(for_survey_, at_);
  const ThreadList list = sample_threads(objects, vm_, {});
  std::unordered_set<Address> listed;
  for (const SampledThread& sampled : list.threads) {
    listed.insert(sampled.address);
    WatchedThread& thread = update(objects, sampled);
    // A holder is read next. If it has let go by then, it is in holders_ and so is read too.
    if (!sampled.holds_gvl) {
      follow_fiber(objects, sampled, thread);
    } else if (std::find(holders_.begin(), holders_.end(), sampled.address) == holders_.end()) {
      holders_.push_back(sampled.address);
    }
  }
  // A list that changed as it was read says nothing of those that it lacks.
  if (list.is_damaged) {
    for (auto& [address, thread] : threads_) {
      if (!listed.contains(address)) thread.state = State::kUnknown;
    }
  } else {
    std::erase_if(threads_, [&](const auto& entry) { return !listed.contains(entry.first); });
  }
}

bool ThreadWatcher::read_holders() try {
  const auto start = Clock::now();
  for_holders_.start_round();
  const Objects objects(for_holders_, at_);
  is_collecting_ =
      collector_.flag && (for_holders_.read<uint8_t>(collector_.flag) & collector_.mask) != 0;

  std::vector<Address> ractors;
  if (!list_ractors(objects, vm_, ractors)) return false;
  std::vector<Address> holders;
  for (const Address ractor : ractors) {
    const Address holder = objects.pointer(ractor, at_.ractor_gvl_owner);
    if (holder) holders.push_back(holder);
  }
  for (const Address address : holders_) {
    if (!threads_.contains(address)) continue;
    // Only a survey sees the queue for the GVL.
    const State surveyed = std::exchange(threads_[address].state, State::kUnknown);
    const bool is_queued = looks_since_survey_ == 0 && surveyed == State::kRunnable;
    if (std::find(holders.begin(), holders.end(), address) != holders.end()) continue;
    if (for_holders_.try_read<uint64_t>(address + at_.thread_vm) != vm_.value()) continue;
    const SampledThread sampled = sample_thread(objects, address);
    if (sampled.status == ThreadStatus::kKilled) continue;
    WatchedThread& thread = update(objects, sampled);
    if (is_queued) thread.state = State::kRunnable;
  }

  holders_ = std::move(holders);
  for (const Address address : holders_) {
    if (objects.pointer(address, at_.thread_vm) != vm_) return false;
    const SampledThread sampled = sample_thread(objects, address);
    if (sampled.status == ThreadStatus::kKilled) continue;
    WatchedThread& thread = update(objects, sampled);
    const bool is_parked =
        at_.thread_native != kAbsent && !objects.pointer(address, at_.thread_native);
    thread.state = is_parked ? State::kRunnable : State::kRunning;
    follow_fiber(objects, sampled, thread);
  }
  return Clock::now() - start < kSlowestLook * (1 + holders_.size() / 8);
} catch (const UnreadableMemory&) {
  return false;
}

WatchedThread& ThreadWatcher::update(const Objects& objects, const SampledThread& sampled) {
  WatchedThread& thread = threads_[sampled.address];
  if (thread.number == 0 || thread.object != sampled.object) {
    thread = {.number = ++last_number_, .address = sampled.address, .object = sampled.object};
  }
  thread.name = sampled.name;
  thread.is_main =
      objects.memory().try_read<uint64_t>(vm_ + at_.vm_main_thread) == sampled.address.value();
  thread.state = state_without_gvl(sampled);
  thread.kernel_id = kernel_id_of(objects, sampled.address);
  return thread;
}

void ThreadWatcher::follow_fiber(const Objects& objects, const SampledThread& sampled,
                                 WatchedThread& thread) {
  const FiberIdentity last = thread.fiber;
  const bool is_same_address = thread.fiber_number != 0 && last.address == sampled.fiber;
  if (is_collecting_ && is_same_address) return;

  // Its successor may look just the same, so a fiber that is seen to have ended is forgotten.
  if (thread.fiber_number != 0 && !is_same_address && !last.is_root) {
    const auto status = objects.memory().try_read<uint8_t>(last.address + at_.fiber_status);
    if (!status || static_cast<FiberStatus>(*status & 3) == FiberStatus::kTerminated) {
      fibers_.erase(last.address);
    }
  }
  thread.fiber_number = 0;
  const auto identity =
      identify_fiber(objects, sampled.address, sampled.fiber, sampled.fiber == sampled.root_fiber);
  if (!identity) return;
  KnownFiber& known = fibers_[sampled.fiber];
  if (known.identity != *identity || known.thread_number != thread.number) {
    // A torn read does not come out the same twice.
    if (!still_exists(*identity)) return;
    known = {.identity = *identity, .thread_number = thread.number, .number = ++last_number_};
  }
  thread.fiber = known.identity;
  thread.fiber_number = known.number;
}

int ThreadWatcher::kernel_id_of(const Objects& objects, Address thread) const {
  if (!kernel_id_offset_) return 0;
  const Address pthread = pthread_of(objects, thread);
  if (!pthread) return 0;
  return std::max(objects.memory().try_read<int>(pthread + *kernel_id_offset_).value_or(0), 0);
}

}  // namespace biopsy::ruby
