#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/queries/call_graph.h"

namespace biopsy {

enum class RecordingMethod : uint8_t { kSamples, kExact };

inline const Measure kSampleCount{"samples", "count"};
inline const Measure kTime{"time", "nanoseconds"};

// The innermost frame while the collector runs. Readers give other tools' names for it this one.
inline const Frame kCollectorFrame{.function = "(garbage collection)"};

// CPU time that the kernel counted for the process, and that no sample accounts for.
inline const Frame kUnsampledFrame{.function = "(native threads, or work too brief to sample)"};

// The outermost frame of a stack whose callers could not be read.
inline const Frame kUnknownCallersFrame{.function = "(callers unknown)"};

// Where the time went, from a process or a file.
//
// A frame's function and file identify it, so a C function of Ruby's has no file, and is kNative.
struct Recording {
  using Method = RecordingMethod;

  // Its first measure is the one that is reported; a second may be kCallsMeasure.
  Profile profile{{kSampleCount}};

  // Of a file that has no stacks. `profile` is then guess_stacks() of this.
  std::optional<CallGraph> graph;

  Method method = Method::kSamples;
  std::string source;              // "process 4211", or a file
  std::string mode;                // "cpu" or "wall"; empty if unknown
  std::optional<Duration> period;  // what a sample stands for

  // Where the first measure is not kSampleCount, but their number is known.
  std::optional<uint64_t> samples;

  uint64_t ticks = 0;         // times that a sampler looked
  uint64_t torn_samples = 0;  // stacks that changed while they were read, and were left out

  std::optional<Duration> overhead;      // of an exact profile: what its hooks cost in all
  std::vector<Duration> call_durations;  // of the calls of the focus, in order

  // By request's name and masked SQL: the most times that one request was seen to run it.
  std::map<std::pair<std::string, std::string>, uint64_t> repeats;
  void add_repeat(const std::string& request, const std::string& sql, uint64_t times);

  std::vector<int> profiled_pids;  // those whose profilers did not fail
  std::optional<Duration> pause;
  std::optional<int> exit_status;
  std::vector<std::string> notes;

  // Other stacks, taken in the same way from the same source.
  Recording with(Profile other) const;
};

// The file's own where it has one, which is exact.
CallGraph call_graph_of(const Recording& recording);

}  // namespace biopsy
