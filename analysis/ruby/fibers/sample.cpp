#include "ruby/fibers/sample.h"

#include <algorithm>
#include <map>
#include <unordered_set>

#include "ruby/vm/frame_flags.h"

namespace biopsy::ruby {
namespace {

constexpr size_t kMostListed = 1'000'000;
constexpr size_t kMostFrames = 20'000;

// The members of a circular list; false if it does not lead back to its head.
bool walk_list(const Memory& memory, Address head, int32_t node, std::vector<Address>& members) {
  std::unordered_set<Address> seen;
  for (Address link = head; seen.size() < kMostListed;) {
    link = Address(memory.try_read<uint64_t>(link).value_or(0));
    if (link == head) return true;
    if (!link || !seen.insert(link).second) break;
    members.push_back(link - node);
  }
  return false;
}

// A block has the method of the scope that it lies in.
Address method_of(const Objects& objects, Address environment) {
  const Layout& at = objects.layout();
  for (int depth = 0; depth < kDeepestBlock; ++depth) {
    Address entry = objects.pointer(environment - 16, 0);
    if (objects.is_imemo(entry, at.imemo_special_variables)) {
      entry = objects.pointer(entry, at.special_variables_method);
    }
    if (objects.is_imemo(entry, at.imemo_method)) return entry;
    if ((objects.number(environment, 0) & kIsOutermostScope) != 0) break;
    environment = Address(objects.number(environment - 8, 0) & ~3ULL);
  }
  return {};
}

// A frame that has returned stays in the stack until the next call.
Address method_of_popped_frame(const Objects& objects, Address popped, Address stack) {
  if (popped < stack) return {};
  const Address environment = objects.pointer(popped, objects.layout().frame_environment);
  if (environment < stack + 16 || environment > popped ||
      (objects.number(environment, 0) & kFrameKindMask) != kCFunctionFrame) {
    return {};
  }
  return objects.pointer(environment - 16, 0);
}

void sample_frames(const Objects& objects, Address context, size_t skipped, SampledFiber& fiber) {
  const Layout& at = objects.layout();
  const Address stack = objects.pointer(context, at.context_stack);
  Address frame = objects.pointer(context, at.context_frame);
  if (!stack || !frame) return;
  // The outermost frame is a placeholder.
  const Address end = stack + objects.number(context, at.context_stack_words) * 8 - at.frame_bytes;
  if (frame < stack || frame > end + at.frame_bytes ||
      (end - frame + at.frame_bytes) % at.frame_bytes != 0) {
    throw Error("its frame pointer lies outside its stack");
  }
  if (fiber.status == FiberStatus::kResumed) {
    fiber.last_callee = method_of_popped_frame(objects, frame - at.frame_bytes, stack);
  }
  frame = frame + skipped * at.frame_bytes;
  for (size_t count = 0; frame < end; frame = frame + at.frame_bytes) {
    if (++count > kMostFrames) throw Error("it has too many frames");
    const Address environment = objects.pointer(frame, at.frame_environment);
    const uint64_t flags = objects.number(environment, 0);
    const bool is_c_function = (flags & kFrameKindMask) == kCFunctionFrame;
    const Address iseq = is_c_function ? Address() : objects.pointer(frame, at.frame_iseq);
    if (!is_c_function && (!iseq || (flags & kIsCFrame) != 0)) continue;
    fiber.frames.push_back({.iseq = iseq,
                            .pc = objects.pointer(frame, at.frame_pc),
                            .method = method_of(objects, environment),
                            .self = objects.pointer(frame, at.frame_self),
                            .stack_top = objects.pointer(frame, at.frame_sp),
                            .environment = environment});
  }
}

// `natives` are by their thread pointers.
void add_native(const Objects& objects, const std::map<Address, const Thread*>& natives,
                SampledThread& thread) {
  const Layout& at = objects.layout();
  const Address holder = at.thread_native == kAbsent
                             ? thread.address
                             : objects.pointer(thread.address, at.thread_native);
  const auto pthread =
      objects.memory().try_read<Address>(holder + at.native_pthread).value_or(Address());
  const auto found = natives.lower_bound(pthread);
  if (found != natives.end() && found->second->registers.has_pthread(pthread)) {
    thread.native = *found->second;
    thread.call = system_call_of(thread.native->registers, objects.memory());
  }
}

// An M:N thread leaves its timers and descriptors to a timer thread, and then claims to be stopped
// for ever.
void add_event(const Objects& objects, SampledThread& thread) {
  constexpr uint32_t kHasDeadline = 1;
  const Layout& at = objects.layout();
  const auto flags = objects.number<uint32_t>(thread.address, at.thread_event_flags);
  thread.last_deadline =
      Duration(objects.number(thread.address, at.thread_event_deadline) & INT64_MAX);
  if ((flags & kHasDeadline) != 0) thread.call = {.deadline = thread.last_deadline};
  if (flags != 0 && thread.status == ThreadStatus::kStoppedForever) {
    thread.status = ThreadStatus::kStopped;
  }
}

// Those whose wait is over and who need only the GVL. Their status does not say so yet.
std::unordered_set<Address> ready_threads(const Objects& objects, Address ractor) {
  const Layout& at = objects.layout();
  if (at.ractor_ready_queue == kAbsent) return {};
  std::vector<Address> ready;
  walk_list(objects.memory(), ractor + at.ractor_ready_queue, at.thread_ready_node, ready);
  return {ready.begin(), ready.end()};
}

}  // namespace

FiberStatus status_of_fiber(const Objects& objects, Address fiber) {
  return static_cast<FiberStatus>(objects.number<uint8_t>(fiber, objects.layout().fiber_status) &
                                  3);
}

MutexOwner owner_of_mutex(const Objects& objects, Address mutex) {
  const Layout& at = objects.layout();
  const Address data = objects.data(mutex);
  if (at.mutex_serial != kAbsent && objects.number(data, at.mutex_serial) == 0) return {};
  return {.serial = objects.number(data, at.mutex_serial),
          .fiber = objects.pointer(data, at.mutex_fiber),
          .thread = objects.pointer(data, at.mutex_thread)};
}

Address mutex_of(const Objects& objects, Address lock) {
  // A Monitor holds a count, an owner and a Mutex.
  if (objects.data_name(lock) == "monitor") lock = objects.pointer(objects.data(lock), 16);
  return objects.data_name(lock) == "mutex" ? lock : Address();
}

void sample_awaited_mutex(const Objects& objects, SampledFiber& fiber) try {
  constexpr size_t kDeepestScheduler = 12;
  for (const SampledFrame& frame :
       std::span(fiber.frames).first(std::min(fiber.frames.size(), kDeepestScheduler))) {
    const Address mutex = frame.iseq ? Address() : mutex_of(objects, frame.self);
    if (!mutex) continue;
    fiber.mutex_owner = owner_of_mutex(objects, mutex);
    fiber.awaited_mutex = mutex;
    return;
  }
} catch (const Error&) {
  return;  // then its wait proves nothing
}

SampledThread sample_thread(const Objects& objects, Address address) {
  constexpr uint32_t kPendingInterrupt = 2;
  const Layout& at = objects.layout();
  const Address context = objects.pointer(address, at.thread_context);
  SampledThread thread{
      .address = address,
      .object = objects.pointer(address, at.thread_self),
      .name = objects.pointer(address, at.thread_name),
      .proc = objects.pointer(address, at.thread_proc),
      .scheduler = objects.pointer(address, at.thread_scheduler),
      .fiber = context - at.fiber_context,
      .root_fiber = objects.pointer(address, at.thread_root_fiber),
      .status = static_cast<ThreadStatus>(objects.number<uint8_t>(address, at.thread_status) & 3),
      .is_outside_gvl = objects.number(address, at.thread_blocking_region) != 0,
      .awaited_mutex = objects.pointer(address, at.thread_locking_mutex)};
  if (!thread.root_fiber) thread.root_fiber = thread.fiber;
  if (thread.scheduler == Address(at.nil)) thread.scheduler = {};
  try {
    thread.is_interrupted =
        (objects.number<uint32_t>(context, at.context_interrupts) & kPendingInterrupt) != 0;
    if (thread.awaited_mutex) thread.mutex_owner = owner_of_mutex(objects, thread.awaited_mutex);
  } catch (const Error&) {
    thread.is_interrupted = true;  // so that nothing is concluded from its wait
  }
  return thread;
}

bool list_ractors(const Objects& objects, Address vm, std::vector<Address>& ractors) {
  const Layout& at = objects.layout();
  if (at.vm_ractors != kAbsent) {
    return walk_list(objects.memory(), vm + at.vm_ractors, at.ractor_node, ractors);
  }
  ractors.push_back(vm);
  return true;
}

ThreadList sample_threads(const Objects& objects, Address vm, const std::vector<Thread>& stopped) {
  const Layout& at = objects.layout();
  std::map<Address, const Thread*> natives;
  // The first counts: a copy's reaper has the thread pointer of the older thread that made it.
  for (const Thread& thread : stopped) natives.emplace(thread.registers.thread_pointer(), &thread);

  ThreadList list;
  std::vector<Address> ractors;
  list.is_damaged = !list_ractors(objects, vm, ractors);
  std::unordered_set<Address> seen;
  for (size_t ractor = 0; ractor < ractors.size() && seen.size() < kMostListed; ++ractor) {
    std::vector<Address> threads;
    if (!walk_list(objects.memory(), ractors[ractor] + at.ractor_threads, at.thread_node,
                   threads)) {
      list.is_damaged = true;
    }
    const std::unordered_set<Address> ready = ready_threads(objects, ractors[ractor]);
    for (const Address address : threads) try {
        if (!seen.insert(address).second) continue;
        if (objects.pointer(address, at.thread_vm) != vm) throw UnreadableMemory(address);
        SampledThread thread = sample_thread(objects, address);
        if (thread.status == ThreadStatus::kKilled) continue;
        thread.ractor = ractor;
        thread.is_main = objects.pointer(vm, at.vm_main_thread) == address;
        thread.holds_gvl = objects.pointer(ractors[ractor], at.ractor_gvl_owner) == address;
        add_native(objects, natives, thread);
        add_event(objects, thread);
        if (ready.contains(address) && !thread.holds_gvl) {
          thread.is_woken = thread.status != ThreadStatus::kRunnable || thread.is_outside_gvl;
          thread.status = ThreadStatus::kRunnable;
        }
        list.threads.push_back(std::move(thread));
      } catch (const Error&) {
        list.is_damaged = true;
      }
  }
  return list;
}

CopiedMemory copy_machine_stack(const Memory& memory, const Layout& layout,
                                const SampledThread& thread) {
  constexpr uint64_t kMostBytes = 256 << 10;
  if (!thread.native || layout.context_machine_stack == kAbsent) return {};
  const auto end =
      memory.try_read<uint64_t>(thread.fiber + layout.fiber_context + layout.context_machine_stack);
  const Address top = thread.native->registers.stack_pointer();
  return {memory, top, std::min(Address(end.value_or(0)) - top, kMostBytes)};
}

SampledFiber sample_fiber(const Objects& objects, Address fiber, size_t skipped) {
  const Layout& at = objects.layout();
  const Address context = fiber + at.fiber_context;
  SampledFiber sample{.address = fiber};
  try {
    sample.object = objects.pointer(fiber, at.fiber_self);
    sample.thread = objects.pointer(context, at.context_thread);
    sample.resumer = objects.pointer(fiber, at.fiber_resumer);
    sample.proc = objects.pointer(fiber, at.fiber_proc);
    sample.serial = objects.number(context, at.context_serial);
    sample.status = status_of_fiber(objects, fiber);
    if (sample.status != FiberStatus::kTerminated) sample_frames(objects, context, skipped, sample);
  } catch (const UnreadableMemory&) {
    // The collector frees a dead fiber's variables and the fiber itself at different times.
    sample.error = sample.status == FiberStatus::kSuspended && sample.proc
                       ? "its stack cannot be read; it may be garbage that is partly freed"
                       : "its stack cannot be read";
  } catch (const Error& error) {
    sample.error = error.what();
  }
  return sample;
}

SampledFiber sample_parked_fiber(const Memory& memory, const Layout& layout, Address fiber) {
  const auto read = [&] {
    const CachedMemory cached(memory);
    SampledFiber sample = sample_fiber(Objects(cached, layout), fiber);
    sample.is_from_stop = false;
    return sample;
  };
  const auto same_place = [](const SampledFrame& a, const SampledFrame& b) {
    return a.iseq == b.iseq && a.pc == b.pc && a.method == b.method;
  };
  SampledFiber last = read();
  for (int attempt = 0; attempt < 4; ++attempt) {
    if (last.status == FiberStatus::kTerminated) return last;
    SampledFiber next = read();
    if (next.status == last.status && next.status != FiberStatus::kResumed &&
        std::equal(next.frames.begin(), next.frames.end(), last.frames.begin(), last.frames.end(),
                   same_place)) {
      return next;
    }
    last = std::move(next);
  }
  last.frames.clear();
  last.error = "it was running while it was read";
  return last;
}

}  // namespace biopsy::ruby
