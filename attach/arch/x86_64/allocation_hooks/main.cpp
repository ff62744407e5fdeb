// The agent: what runs in the target after each allocation. It is built alone, with no library and
// no data of its own. It takes no lock, leaves errno and the vector registers alone, needs under a
// kilobyte of stack, and may be stopped by a signal, or entered again from one, at any instruction.

#include <sys/syscall.h>
#include <sys/uio.h>

#include <ctime>

#include "../../../allocation_hooks/shared.h"

namespace biopsy::agent {
namespace {

constexpr uint64_t kMillisecond = 1'000'000;
constexpr uint64_t kLease = 2000 * kMillisecond;
constexpr uint64_t kLongestWaitForRoom = 500 * kMillisecond;
constexpr uint64_t kRecordsPerLeaseCheck = 64;
constexpr uint64_t kStepsOfBacklog = 24;

int64_t system_call(int64_t number, uint64_t a, const void* b, uint64_t c = 0,
                    const void* d = nullptr, uint64_t e = 0) {
  register const void* r10 asm("r10") = d;
  register uint64_t r8 asm("r8") = e;
  register uint64_t r9 asm("r9") = 0;
  asm volatile("syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
               : "rcx", "r11", "memory");
  return number;
}

uint64_t now() {
  timespec time{};
  system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000 * kMillisecond + time.tv_nsec;
}

template <typename T>
T add(T& place, int amount) {
  return __atomic_add_fetch(&place, amount, __ATOMIC_ACQ_REL);
}

void lapse(Shared& shared) {
  store(shared.mode, Mode::kInert);
  add(shared.lapses, 1);
}

void halve_the_rate(Shared& shared) {
  uint64_t interval = load(shared.interval);
  if (interval > kLongestInterval / 2) return;
  __atomic_compare_exchange_n(&shared.interval, &interval, interval * 2, false, __ATOMIC_RELAXED,
                              __ATOMIC_RELAXED);
}

// While biopsy stays away the samples thin out, which also tames a sudden burst; then they end.
void check_lease(Shared& shared) {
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
bool wait_for_room(Shared& shared, uint64_t consumed) {
  const timespec nap{0, 200'000};
  const uint64_t start = now();
  for (uint64_t slept = 0; load(shared.mode) == Mode::kEvery; slept += nap.tv_nsec) {
    if (load(shared.consumed) != consumed) return true;
    if (slept > kLongestWaitForRoom || now() - start > kLongestWaitForRoom) break;
    system_call(SYS_nanosleep, reinterpret_cast<uint64_t>(&nap), nullptr);
  }
  return false;
}

uint64_t* reserve(Shared& shared, uint64_t words) {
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

// Reads only the slots that raising an exception here would. Returns how many frames it passed.
uint64_t walk(Shared& shared, Cursor& cursor, uint64_t most, uint64_t* into) {
  const auto read = [](uint64_t address) { return *reinterpret_cast<const uint64_t*>(address); };
  uint64_t count = 0;
  for (; count < most && cursor.return_address != 0; ++count) {
    const uint64_t frame = cursor.return_address;
    const Step step = shared.step_at(frame);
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
uint64_t read_own_memory(Shared& shared, iovec into, const iovec* from, uint64_t pieces) {
  const int64_t bytes = system_call(SYS_process_vm_readv, shared.pid, &into, 1, from, pieces);
  return bytes > 0 ? bytes : 0;
}

uint64_t measure_stack(Shared& shared, uint64_t from) {
  constexpr uint64_t kPages = kMostStackBytes / kPageBytes - 1;
  const uint64_t next_page = (from / kPageBytes + 1) * kPageBytes;
  iovec pages[kPages];
  char bytes[kPages];
  for (uint64_t i = 0; i < kPages; ++i) {
    pages[i] = {reinterpret_cast<void*>(next_page + i * kPageBytes), 1};
  }
  return next_page - from + read_own_memory(shared, {bytes, kPages}, pages, kPages) * kPageBytes;
}

void write_sample(Shared& shared, uint64_t object, uint64_t bytes, uint64_t interval, Cursor top) {
  Cursor rest = top;
  const uint64_t frames = walk(shared, rest, kMostFrames, nullptr);
  const bool is_lost = rest.return_address != 0 && frames < kMostFrames;
  const uint64_t stack_bytes = is_lost ? measure_stack(shared, rest.stack_pointer) : 0;
  const uint64_t words = (sizeof(SampleRecord) + stack_bytes) / sizeof(uint64_t) + frames;
  auto* record = reinterpret_cast<SampleRecord*>(reserve(shared, words));
  if (record == nullptr) {
    add(shared.lost, 1);
    return;
  }
  auto* addresses = reinterpret_cast<uint64_t*>(record + 1);
  record->header.hidden = ~object;
  record->bytes = bytes;
  record->interval = interval;
  record->frames = walk(shared, top, frames, addresses);
  record->rest = rest;
  if (is_lost) {
    const iovec stack{reinterpret_cast<void*>(rest.stack_pointer), stack_bytes};
    record->stack_bytes = read_own_memory(shared, {addresses + frames, stack_bytes}, &stack, 1);
  }
  add(shared.watchers_of(object), 1);
  store(record->header.words, words);
}

void write_address(Shared& shared, uint64_t object) {
  auto* header = reinterpret_cast<Header*>(reserve(shared, sizeof(Header) / sizeof(uint64_t)));
  if (header == nullptr) return;
  header->hidden = ~object;
  store(header->words, sizeof(Header) / sizeof(uint64_t));
}

[[gnu::noinline]] uint64_t report(uint64_t object, uint64_t bytes, const uint64_t* stack,
                                  uint64_t frame_pointer, AgentState& state, uint64_t sampled_at) {
  if (object == 0) return object;
  add(state.inside, 1);
  if (Shared* shared = load(state.shared);
      shared != nullptr && load(shared->mode) != Mode::kInert) {
    if (sampled_at == kNever) {
      write_address(*shared, object);
    } else {
      write_sample(*shared, object, bytes, sampled_at,
                   {*stack, reinterpret_cast<uint64_t>(stack + 1), frame_pointer});
    }
    check_lease(*shared);
  }
  add(state.inside, -1);
  return object;
}

// 32 random bits: the top of a linear congruential generator, of which threads seldom share one.
uint64_t draw(Shared& shared, const uint64_t* stack) {
  constexpr uint64_t kStackBytes = 8 << 20;
  uint64_t& state =
      shared.counters[reinterpret_cast<uint64_t>(stack) / kStackBytes % Shared::kCounters].value;
  const uint64_t next = load(state) * 0xd1342543de82ef95 + load(shared.salt);
  store(state, next);
  return next >> 32;
}

}  // namespace

// A hook jumps here with its caller's return address on top of `stack`.
extern "C" [[gnu::section(".text.entry")]] uint64_t allocated(uint64_t object, uint64_t bytes,
                                                              const uint64_t* stack,
                                                              uint64_t frame_pointer,
                                                              AgentState& state) {
  Shared* shared = load(state.shared);
  if (shared == nullptr) return object;
  const uint64_t interval = load(shared->interval);
  if (draw(*shared, stack) * interval >> 32 <= bytes) [[unlikely]] {
    if (interval != kNever) return report(object, bytes, stack, frame_pointer, state, interval);
  }
  if (load(shared->watchers_of(object)) == 0) [[likely]] {
    return object;
  }
  return report(object, bytes, stack, frame_pointer, state, kNever);
}

}  // namespace biopsy::agent
