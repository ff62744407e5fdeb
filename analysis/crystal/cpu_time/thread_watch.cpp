#include "crystal/cpu_time/thread_watch.h"

#include <fmt/core.h>

#include <utility>

#include "crystal/fibers/activity.h"
#include "crystal/fibers/context_switch.h"
#include "crystal/fibers/schedulers.h"
#include "crystal/values/strings.h"
#include "target/kernel_threads.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::crystal {
namespace {

using Doing = ThreadSight::Doing;
using State = KernelThread::State;

constexpr size_t kMostThreads = 4096;
constexpr size_t kLongestName = 256;

// No fiber can end, be collected and give its address to another in so short a time.
constexpr Duration kInstant = std::chrono::microseconds(100);

Error no_threads(const Target& target) {
  return Error(fmt::format("the threads of {} cannot be followed.", target.name()),
               "If it has only just started, try again. Otherwise use `biopsy fibers`, or build it "
               "with -Dtracing.");
}

}  // namespace

ThreadWatch::ThreadWatch(const Target& target, const Modules& modules, const Layout& layout)
    : target_(target), kernel_(kernel_threads_of(target)), layout_(layout) {
  if (!layout.threads) throw no_threads(target);
  threads_ = *layout.threads;
  if (threads_.next == 0) threads_.next = threads_.main_fiber + kWord;

  // A pthread_t points at a record that starts with its own address, and holds the thread's id.
  constexpr uint32_t kIdInGlibc = 0x2d0, kIdInMusl = 0x30;
  const Object main(target, word_at(target, threads_.list + kWord));
  const int main_id = kernel_.own_id_of_main_thread();
  handle_offset_ = find_offset(0, [&](uint32_t at) {
    if (!main[at] || word_at(target, main[at]) != main[at]) return false;
    id_offset_ = target.try_read<int>(main[at] + kIdInGlibc) == main_id ? kIdInGlibc : kIdInMusl;
    return target.try_read<int>(main[at] + id_offset_) == main_id;
  });
  if (handle_offset_ == 0 || !kernel_.watch_thread(main_id)) throw no_threads(target);

  const CachedMemory heap(target);
  for (const SampledScheduler& each : sample_schedulers(heap, layout, {}).schedulers) {
    if (each.loop_fiber) loop_proc_ = word_at(heap, each.loop_fiber + layout.fiber.proc);
  }
  collector_ = gc::find_counters(target, modules);
}

std::vector<ThreadSight> ThreadWatch::look() {
  std::vector<ThreadSight> sights;
  std::map<int, Watched> still_there;
  Address at = word_at(target_, threads_.list + kWord);
  for (size_t count = 0; at && count < kMostThreads; ++count) {
    const Object thread(target_, at);
    const int id = own_id_of(thread);
    if (thread.type_id() != threads_.type_id || still_there.contains(id)) break;
    at = thread[threads_.next];

    Watched watched = std::move(watched_[id]);
    if (!watched.kernel && id > 0) watched.kernel = kernel_.watch_thread(id);
    if (!watched.kernel) continue;  // it is starting or ending
    const auto is_monitor = [&] { return loop_proc_ && watched.last.name == kMonitorThread; };
    if (!is_monitor()) update(watched, thread.address());
    if (!is_monitor()) sights.push_back(watched.last);
    still_there.emplace(id, std::move(watched));
  }
  watched_ = std::move(still_there);
  return sights;
}

int ThreadWatch::own_id_of(const Object& thread) const {
  return target_.try_read<int>(thread[handle_offset_] + id_offset_).value_or(0);
}

void ThreadWatch::update(Watched& watched, Address thread) const {
  const auto before = std::exchange(watched.turns, watched.kernel->turns());
  const auto& turns = watched.turns;
  // One that was blocked, and has had no CPU since, is where it was, even if it has been woken.
  const bool is_unmoved =
      before && turns && before->count == turns->count && watched.last.is_blocked;
  if (!is_unmoved) watched.last = read_sight(watched, thread);
  watched.last.waited_for_cpu = before && turns ? turns->waited - before->waited : Duration();
}

ThreadSight ThreadWatch::read_sight(const Watched& watched, Address address) const {
  ThreadSight sight{.id = watched.kernel->id(), .name = watched.last.name};
  const auto start = Clock::now();
  const std::optional<State> state = watched.kernel->state();
  const Object thread(target_, address);
  const bool marks = is_marking();
  const auto fiber = identify_fiber(target_, layout_.fiber, current_fiber(thread));
  if (threads_.name != 0 && thread[threads_.name] && thread.type_id() == threads_.type_id) {
    sight.name = read_string(target_, thread[threads_.name], kLongestName).value_or(sight.name);
  }
  if (!state || !fiber || thread.type_id() != threads_.type_id) return sight;
  // Asking always for the same answer twice would lose the fibers that switch fast.
  if (Clock::now() - start > kInstant &&
      (current_fiber(Object(target_, address)) != fiber->address ||
       identify_fiber(target_, layout_.fiber, fiber->address) != fiber ||
       watched.kernel->state() != state)) {
    return sight;
  }

  sight.fiber = *fiber;
  sight.is_blocked = state->kind != State::Kind::kRunnable;
  if (state->kind == State::Kind::kStopped) {
    sight.doing = Doing::kStopped;
  } else if (is_idle(thread, *fiber, *state)) {
    sight.doing = Doing::kIdle;
  } else if (system_call_of(state->system_call) == SystemCall::kWaitForSignal) {
    // This is how the collector holds the other threads, and an idle one loses nothing by it.
    const bool was_idle = watched.last.doing == Doing::kIdle && watched.last.fiber == *fiber;
    sight.doing = was_idle ? Doing::kIdle : Doing::kCollecting;
  } else {
    sight.doing = marks ? Doing::kCollecting : Doing::kFiber;
  }
  return sight;
}

// Before threads had names, their schedulers kept it, and were made on first use.
Address ThreadWatch::current_fiber(const Object& thread) const {
  if (threads_.name != 0) return thread[threads_.main_fiber + kWord];
  const Address scheduler = thread[threads_.scheduler];
  return scheduler ? word_at(target_, scheduler + (threads_.run_queue - kWord))
                   : thread[threads_.main_fiber];
}

bool ThreadWatch::is_marking() const {
  try {
    return collector_ && collector_->read(target_).is_marking == true;
  } catch (const UnreadableMemory&) {  // it has replaced itself with another program
    return false;
  }
}

// Without execution contexts, a thread waits for events as the fiber that ran last.
bool ThreadWatch::is_idle(const Object& thread, const FiberIdentity& fiber, State state) const {
  const SystemCall call = system_call_of(state.system_call);
  if (call == SystemCall::kWaitForEvents || fiber.proc == loop_proc_) return true;
  if (!layout_.default_context || call != SystemCall::kWaitForLock) return false;
  const bool is_in_pool = thread.number(threads_.name + kWord) == 0;  // it has no context
  return is_in_pool || waits_in_isolation(target_, layout_, fiber.address);
}

}  // namespace biopsy::crystal
