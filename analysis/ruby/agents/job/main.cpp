// Runs a job of ours on the Ruby thread that reaches a safe point, as a finalizer runs. It is built
// alone, with no library and no data of its own.

#include "ruby/injection/job_state.h"

namespace biopsy::ruby {
namespace {

// Bits of an execution context's interrupt_mask.
constexpr uint32_t kPending = 0x2, kPostponedJob = 0x4, kTrap = 0x8, kTerminate = 0x10;

template <typename Result = uint64_t, typename... Arguments>
Result call(uint64_t function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

uint64_t now(const JobState& job) {
  constexpr int kMonotonic = 1;
  uint64_t time[2];
  call<int>(job.clock_gettime, kMonotonic, time);
  return time[0] * 1'000'000'000 + time[1];
}

// By shape, so that it needs no layout. A thread's context is among its first pointers, starts with
// its stack and frame, and has the mask, its fiber and the thread in a row. In a job, the mask has
// two bits set.
uint32_t* find_interrupt_mask(const JobState& job) {
  constexpr int kDataWord = 4;
  auto* thread = reinterpret_cast<uint64_t*>(call<uint64_t*>(job.rb_thread_current)[kDataWord]);
  for (int field = 4; field <= 6; ++field) {
    if (thread[field] % 8 != 0 || thread[field] < 0x10000) continue;
    auto* context = reinterpret_cast<uint64_t*>(thread[field]);
    if (context[2] - context[0] > context[1] * 8) continue;
    for (int word = 6; word <= 7; ++word) {
      uint32_t* mask = reinterpret_cast<uint32_t*>(context + word - 1) - 1;
      if (context[word] == reinterpret_cast<uint64_t>(thread) && *mask < 0x100 &&
          (*mask & (kPostponedJob | kTrap)) == (kPostponedJob | kTrap)) {
        return mask;
      }
    }
  }
  return nullptr;
}

// Ruby does not let a job call `require`, which takes a lock.
void load_objspace(const JobState& job) {
  constexpr int kLazyAndGlobal = 0x101;
  uint64_t found = call(job.find_objspace);
  if (found == 0) return;
  const char* path = call<const char*>(job.rb_string_value_cstr, &found);
  const uint64_t library = call(job.dlopen, path, kLazyAndGlobal);
  const uint64_t init = library != 0 ? call(job.dlsym, library, "Init_objspace") : 0;
  if (init == 0) call<void>(job.rb_loaderror, "cannot load objspace.so");
  call<void>(init);
  call<void>(job.rb_provide, call<const char*>(job.rb_string_value_cstr, &found));
}

uint64_t work(const JobState* job) {
  if (job->find_objspace != 0) load_objspace(*job);
  return call(job->work);
}

// An exception or a kill that is meant for the thread would be lost inside a job, so it waits.
const char* run_undisturbed(const JobState& job) {
  constexpr int kRaised = 6;
  uint32_t* mask = find_interrupt_mask(job);
  if (mask == nullptr) return kJobCannotDefer;
  const uint32_t added = (kPending | kTerminate) & ~*mask;
  *mask |= added;
  int state = 0;
  call(job.rb_protect, work, &job, &state);
  call(job.clean_up);
  *mask &= ~added;
  if (state == 0) return kJobDone;
  return state == kRaised ? call<const char*>(job.rb_obj_classname, call(job.rb_errinfo))
                          : "a jump";
}

}  // namespace

extern "C" [[gnu::section(".text.entry")]] void run_job(JobState* job) {
  if (__atomic_exchange_n(&job->started, 1, __ATOMIC_ACQ_REL) != 0) return;
  const uint64_t began = now(*job);
  const char* outcome = run_undisturbed(*job);
  job->nanoseconds = now(*job) - began;
  __atomic_store_n(&job->outcome, reinterpret_cast<uint64_t>(outcome), __ATOMIC_RELEASE);
}

}  // namespace biopsy::ruby
