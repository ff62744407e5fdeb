#pragma once

#include <cstddef>
#include <cstdint>

#include "../arch/agent.h"
#include "target/native_call.h"

// What the agent and biopsy both know. The agent has no library, so nothing here may need one.
namespace biopsy::agent {

// The version keeps a later build from reusing memory of another shape.
inline constexpr char kSharedName[] = "biopsy-agent-3";

template <typename T>
T load(const T& place) {
  T value;
  __atomic_load(&place, &value, __ATOMIC_ACQUIRE);
  return value;
}

template <typename T>
void store(T& place, T value) {
  __atomic_store(&place, &value, __ATOMIC_RELEASE);
}

enum class Mode : uint32_t { kInert, kSample, kEvery };

// How to get from a frame to its caller's. biopsy teaches these to the agent.
struct Step {
  enum class Kind : uint16_t { kUnknown, kOutermost, kFromStackPointer, kFromFramePointer };

  Kind kind;
  uint16_t words_to_caller;  // what to add to get the caller's stack pointer

  // How many bytes below that.
  uint16_t saved_frame_pointer;  // 0 if it is left as it is
  uint16_t return_address;
};

// A frame that is in a call.
struct Cursor {
  uint64_t return_address;
  uint64_t stack_pointer;
  uint64_t frame_pointer;

  // False, with no move, unless `step` leads up the stack. `read` gives the word at an address.
  template <typename Read>
  bool advance(Step step, Read read) {
    const bool from_frame_pointer = step.kind == Step::Kind::kFromFramePointer;
    if (!from_frame_pointer && step.kind != Step::Kind::kFromStackPointer) return false;
    const uint64_t caller = (from_frame_pointer ? frame_pointer : stack_pointer) +
                            step.words_to_caller * sizeof(uint64_t);
    if (caller <= stack_pointer) return false;
    if (step.saved_frame_pointer != 0) frame_pointer = read(caller - step.saved_frame_pointer);
    return_address = without_signature(read(caller - step.return_address));
    stack_pointer = caller;
    return true;
  }
};

inline constexpr uint64_t kMostFrames = 2048;
inline constexpr uint64_t kMostStackBytes = 128 << 10;
inline constexpr uint64_t kMostInterpreterBytes = 384 << 10;

// The start of each record in the ring.
struct Header {
  uint64_t words;   // of the whole record. Written last; 0 until then
  uint64_t hidden;  // the object's address, inverted so that no collector takes it for a pointer
};

// Of a range that is unmapped, or else of a block that was resized.
struct ReleaseRecord {
  Header header;
  uint64_t bytes;
  uint64_t resized_at;  // one more than the ring's `reserved` when that began
};

struct InterpreterRecord {
  uint64_t context;  // 0 if the thread has none
  uint64_t start, bytes;
  uint32_t value_bytes, frame_bytes;
};

// Return addresses follow, then the interpreter's values and frames, and then a copy of the stack
// from `rest` on, where the agent did not know the way.
struct SampleRecord {
  Header header;
  uint64_t bytes;
  uint64_t interval;
  uint32_t frames;
  uint32_t stack_bytes;
  Cursor rest;  // its return address is 0 if the stack is whole
  InterpreterRecord interpreter;
  NativeCall call;
};

inline constexpr uint64_t kRingWords = 1 << 20;
inline constexpr uint64_t kMostRecordWords =
    (sizeof(SampleRecord) + kMostStackBytes + kMostInterpreterBytes) / sizeof(uint64_t) +
    kMostFrames;

// An interval in bytes at which nothing is sampled.
inline constexpr uint64_t kNever = 0;
inline constexpr uint64_t kLongestInterval = uint64_t{1} << 31;

struct Shared {
  // Read at every allocation.
  Mode mode;
  int32_t pid;        // as the target knows it
  uint64_t interval;  // an allocation is sampled with the chance (bytes + 1) / interval
  uint64_t salt;
  InterpreterLayout interpreter;

  // The lease: records since biopsy last came, and when the agent first found that to be many.
  alignas(64) uint64_t unattended;
  uint64_t unattended_since;
  uint64_t backlog;  // the fullest that the ring has been since then, in steps
  uint64_t lapses;
  uint64_t lost;

  // Counts of allocations, spread by stack so that threads seldom share one. A race does no harm.
  struct alignas(64) Counter {
    uint64_t value;
  };
  static constexpr uint64_t kCounters = 64;
  Counter counters[kCounters];

  // In words, never wrapped. A record that starts near the end of the ring runs on past it.
  alignas(64) uint64_t reserved;
  alignas(64) uint64_t consumed;
  alignas(64) uint64_t ring[kRingWords + kMostRecordWords];

  // A hash table that only grows, and only by biopsy's hand.
  struct Lesson {
    uint64_t return_address;
    uint64_t step;
    uint64_t call;  // the code before it, since another library may come to lie there
  };
  static constexpr uint64_t kLessons = 1 << 17;
  static constexpr uint64_t kMostProbes = 16;
  Lesson lessons[kLessons];

  // How many live samples have an address like this one. Neighbours share a cache line.
  uint8_t watched[1 << 22];

  uint8_t& watchers_of(uint64_t object) { return watched[object / 16 % sizeof watched]; }

  // A full count stays full. Many samples of one block may wait in the ring, and a count that
  // wrapped to zero would hide its release.
  void count_watcher(uint64_t object, int change) {
    uint8_t& place = watchers_of(object);
    uint8_t count = load(place);
    while (count != UINT8_MAX &&
           !__atomic_compare_exchange_n(&place, &count, static_cast<uint8_t>(count + change), false,
                                        __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) {
    }
  }

  // Its place, or the free one that it would take; null if there is neither.
  Lesson* lesson_for(uint64_t return_address) {
    const uint64_t hash = return_address * 0x9e3779b97f4a7c15 >> 40;
    for (uint64_t probe = 0; probe < kMostProbes; ++probe) {
      Lesson& lesson = lessons[(hash + probe) % kLessons];
      const uint64_t key = load(lesson.return_address);
      if (key == return_address || key == 0) return &lesson;
    }
    return nullptr;
  }
};

// The page after the agent's code. The kernel gives a forked child zeros here, so neither a child
// nor a copy ever touches what is shared.
struct AgentState {
  Shared* shared;   // null while no run has its hooks in
  uint64_t inside;  // threads that are writing a record
};

inline constexpr uint64_t kCodeBytes =
    ((12 << 10) + kLargestPage - 1) / kLargestPage * kLargestPage;
inline constexpr uint64_t kSharedBytes = (sizeof(Shared) / kLargestPage + 1) * kLargestPage;

}  // namespace biopsy::agent
