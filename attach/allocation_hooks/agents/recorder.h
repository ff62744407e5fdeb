#pragma once

// What both agents do in the target. Each is built alone, with no library and no data of its own.
// It takes no lock, leaves errno and the vector registers alone, needs under a kilobyte of stack,
// and may be stopped by a signal, or entered again from one, at any instruction.

#include <sys/syscall.h>
#include <sys/uio.h>

#include <ctime>

#include "../shared.h"

namespace biopsy::agent {
namespace {

constexpr uint64_t kPageBytes = 4096;  // the least
constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kLease = 2000 * kMillisecond;
constexpr uint64_t kLongestWaitForRoom = 500 * kMillisecond;
constexpr uint64_t kRecordsPerLeaseCheck = 64;
constexpr uint64_t kStepsOfBacklog = 24;

inline uint64_t now() {
  timespec time{};
  system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 * kMillisecond + time.tv_nsec;
}

template <typename T>
T add(T& place, int amount) {
  return __atomic_add_fetch(&place, amount, __ATOMIC_ACQ_REL);
}

inline void lapse(Shared& shared) {
  store(shared.mode, Mode::kInert);
  add(shared.lapses, 1);
}

inline void halve_the_rate(Shared& shared) {
  uint64_t interval = load(shared.interval);
  if (interval > kLongestInterval / 2) return;
  __atomic_compare_exchange_n(&shared.interval, &interval, interval * 2, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
}

// While biopsy stays away the samples thin out, which also tames a sudden burst; then they end.
inline void check_lease(Shared& shared) {
  if (load(shared.mode) != Mode::kSample) return;
  // By the room that is taken and not by the record, or a few large ones would end all sampling.
  const uint64_t consumed = load(shared.consumed);
  const uint64_t backlog = (load(shared.reserved) - consumed) / (kRingWords / kStepsOfBacklog);
  const bool is_filling = backlog > load(shared.backlog);
  if (is_filling) store(shared.backlog, backlog);
  if (add(shared.unattended, 1) % kRecordsPerLeaseCheck != 0 && !is_filling) return;
  halve_the_rate(shared);
  const uint64_t since = load(shared.unattended_since);
  const uint64_t time = now();
  if (since == 0) {
    store(shared.unattended_since, time);
  } else if (time - since > kLease) {
    lapse(shared);
  }
}

// False once it is plain that nothing is being consumed. The naps are counted too, in case there is
// no clock.
inline bool wait_for_room(Shared& shared, uint64_t consumed) {
  const timespec nap{0, 200'000};
  const uint64_t start = now();
  for (uint64_t slept = 0; load(shared.mode) == Mode::kEvery; slept += nap.tv_nsec) {
    if (load(shared.consumed) != consumed) return true;
    if (slept > kLongestWaitForRoom || now() - start > kLongestWaitForRoom) break;
    system_call(SYS_nanosleep, reinterpret_cast<uint64_t>(&nap), nullptr);
  }
  return false;
}

inline uint64_t* reserve(Shared& shared, uint64_t words) {
  for (;;) {
    const uint64_t consumed = load(shared.consumed);
    uint64_t start = load(shared.reserved);
    if (start + words - consumed > kRingWords) {
      if (load(shared.consumed) != consumed || wait_for_room(shared, consumed)) continue;
      if (load(shared.mode) != Mode::kInert) lapse(shared);
      return nullptr;
    }
    if (__atomic_compare_exchange_n(&shared.reserved, &start, start + words, false,
                                    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
      return &shared.ring[start % kRingWords];
    }
  }
}

// `return_address` is from a real frame, so the code before it can be read.
inline Step step_at(Shared& shared, uint64_t return_address) {
  const Shared::Lesson* lesson = shared.lesson_for(return_address);
  if (lesson == nullptr || load(lesson->return_address) != return_address) return {};
  const auto step = __builtin_bit_cast(Step, load(lesson->step));
  const auto* call = reinterpret_cast<const uint64_t*>(return_address) - 1;
  return step.kind == Step::Kind::kOutermost || *call == load(lesson->call) ? step : Step();
}

// Reads only the slots that raising an exception here would. Returns how many frames it passed.
inline uint64_t walk(Shared& shared, Cursor& cursor, uint64_t most, uint64_t* into) {
  const auto read = [](uint64_t address) { return *reinterpret_cast<const uint64_t*>(address); };
  uint64_t count = 0;
  for (; count < most && cursor.return_address != 0; ++count) {
    const uint64_t frame = cursor.return_address;
    const Step step = step_at(shared, frame);
    if (step.kind == Step::Kind::kOutermost) {
      cursor.return_address = 0;
    } else if (!cursor.advance(step, read)) {
      break;
    }
    if (into != nullptr) into[count] = frame;
  }
  return count;
}

// Nothing says where a fiber's stack ends, so the kernel does the reading: it stops where we would
// fault.
inline uint64_t read_own_memory(Shared& shared, iovec into, const iovec* from, uint64_t pieces) {
  const int64_t bytes = system_call(SYS_process_vm_readv, shared.pid, &into, 1, from, pieces);
  return bytes > 0 ? bytes : 0;
}

inline uint64_t measure_stack(Shared& shared, uint64_t from) {
  constexpr uint64_t kPages = kMostStackBytes / kPageBytes - 1;
  const uint64_t next_page = (from / kPageBytes + 1) * kPageBytes;
  iovec pages[kPages];
  char bytes[kPages];
  for (uint64_t i = 0; i < kPages; ++i) {
    pages[i] = {reinterpret_cast<void*>(next_page + i * kPageBytes), 1};
  }
  return next_page - from + read_own_memory(shared, {bytes, kPages}, pages, kPages) * kPageBytes;
}

// A thread that is ending may point at a context that was freed, so the kernel reads this too.
inline InterpreterRecord find_interpreter_stack(Shared& shared) {
  constexpr uint64_t kUnsavedValues = 256;  // compiled code does not always note the top
  const InterpreterLayout& at = shared.interpreter;
  const auto word_at = [](uint64_t base, int32_t offset) {
    return iovec{reinterpret_cast<void*>(base + offset), sizeof(uint64_t)};
  };
  const auto follow = [&](uint64_t base, int32_t offset) {
    uint64_t word = 0;
    const iovec from = word_at(base, offset);
    if (base != 0) read_own_memory(shared, {&word, sizeof word}, &from, 1);
    return word;
  };
  if (at.thread_local_word == 0) return {};
  uint64_t context = thread_local_word(at.thread_local_word);
  if (at.context_in_thread >= 0) context = follow(context, at.context_in_thread);
  if (context == 0) return {};

  struct {
    uint64_t start, words, frame;
  } stack{};
  const iovec fields[] = {word_at(context, at.stack_in_context),
                          word_at(context, at.words_in_context),
                          word_at(context, at.frame_in_context)};
  read_own_memory(shared, {&stack, sizeof stack}, fields, 3);
  if (stack.start == 0) return {};
  const uint64_t bytes = stack.words * sizeof(uint64_t);
  const uint64_t room = stack.frame - stack.start;
  uint64_t values = follow(stack.frame, at.top_in_frame) - stack.start + kUnsavedValues;
  if (values > room) values = room;
  const uint64_t frames = bytes - room;
  if (room > bytes || values > kMostInterpreterBytes || frames > kMostInterpreterBytes - values ||
      (values | frames) % sizeof(uint64_t) != 0) {
    return {context, 0, 0, 0, 0};
  }
  return {context, stack.start, bytes, static_cast<uint32_t>(values),
          static_cast<uint32_t>(frames)};
}

struct Allocation {
  uint64_t object, bytes;
  uint64_t interval;      // at which it was drawn
  const uint64_t* stack;  // with the caller's return address on top
  uint64_t frame_pointer;
  NativeCall call;
};

inline void write_sample(Shared& shared, const Allocation& made) {
  Cursor top{*made.stack, reinterpret_cast<uint64_t>(made.stack + 1), made.frame_pointer};
  Cursor rest = top;
  const uint64_t frames = walk(shared, rest, kMostFrames, nullptr);
  const bool is_lost = rest.return_address != 0 && frames < kMostFrames;
  const uint64_t stack_bytes = is_lost ? measure_stack(shared, rest.stack_pointer) : 0;
  const InterpreterRecord vm = find_interpreter_stack(shared);
  const uint64_t vm_bytes = uint64_t{vm.value_bytes} + vm.frame_bytes;
  const uint64_t words =
      (sizeof(SampleRecord) + vm_bytes + stack_bytes) / sizeof(uint64_t) + frames;
  auto* record = reinterpret_cast<SampleRecord*>(reserve(shared, words));
  if (record == nullptr) {
    add(shared.lost, 1);
    return;
  }
  auto* addresses = reinterpret_cast<uint64_t*>(record + 1);
  record->header.hidden = ~made.object;
  record->bytes = made.bytes;
  record->interval = made.interval;
  record->frames = walk(shared, top, frames, addresses);
  record->rest = rest;
  record->interpreter = vm;
  record->call = made.call;
  if (vm_bytes > 0) {
    const iovec parts[] = {
        {reinterpret_cast<void*>(vm.start), vm.value_bytes},
        {reinterpret_cast<void*>(vm.start + vm.bytes - vm.frame_bytes), vm.frame_bytes}};
    read_own_memory(shared, {addresses + frames, vm_bytes}, parts, 2);
  }
  if (is_lost) {
    const iovec stack{reinterpret_cast<void*>(rest.stack_pointer), stack_bytes};
    record->stack_bytes = read_own_memory(
        shared, {addresses + frames + vm_bytes / sizeof(uint64_t), stack_bytes}, &stack, 1);
  }
  if (!made.call.is_of_mappings()) shared.count_watcher(made.object, 1);
  store(record->header.words, words);
}

// While `inside` is raised, biopsy does not take the shared memory away.
template <typename Write>
void report(AgentState& state, Write write) {
  add(state.inside, 1);
  if (Shared* shared = load(state.shared);
      shared != nullptr && load(shared->mode) != Mode::kInert) {
    write(*shared);
    check_lease(*shared);
  }
  add(state.inside, -1);
}

[[gnu::noinline]] inline void report_sample(AgentState& state, const Allocation& made) {
  report(state, [&](Shared& shared) { write_sample(shared, made); });
}

// With neither `bytes` nor `resized_at`, it is a block that is freed.
[[gnu::noinline]] inline void report_address(AgentState& state, uint64_t object, uint64_t bytes = 0,
                                             uint64_t resized_at = 0) {
  report(state, [&](Shared& shared) {
    const bool is_free = (bytes | resized_at) == 0;
    const uint64_t words = (is_free ? sizeof(Header) : sizeof(ReleaseRecord)) / sizeof(uint64_t);
    auto* record = reinterpret_cast<ReleaseRecord*>(reserve(shared, words));
    if (record == nullptr) return;
    record->header.hidden = ~object;
    if (!is_free) {
      record->bytes = bytes;
      record->resized_at = resized_at;
    }
    store(record->header.words, words);
  });
}

// The interval at which an allocation is sampled, or kNever. The draw is the top of a linear
// congruential generator, of which threads seldom share one.
inline uint64_t draw(Shared& shared, const uint64_t* stack, uint64_t bytes) {
  constexpr uint64_t kStackBytes = 8 << 20;
  uint64_t& state =
      shared.counters[reinterpret_cast<uint64_t>(stack) / kStackBytes % Shared::kCounters].value;
  const uint64_t next = load(state) * 0xd1342543de82ef95 + load(shared.salt);
  store(state, next);
  const uint64_t interval = load(shared.interval);
  return (next >> 32) * interval >> 32 <= bytes ? interval : kNever;
}

}  // namespace
}  // namespace biopsy::agent
