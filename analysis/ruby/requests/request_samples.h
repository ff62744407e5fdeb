#pragma once

#include "frameworks/request.h"
#include "profile/recording.h"
#include "ruby/cpu_time/thread_watcher.h"
#include "ruby/profiler/stack_reader.h"
#include "ruby/requests/framework_values.h"

namespace biopsy::ruby {

// Adds a profile's samples under the request that each thread serves, and what it does for that.
class RequestSamples {
 public:
  struct Sample {
    OwnerId owner = 0;
    StackId stack = kEmptyStack;
    std::string_view activity;  // empty for a wait, which its frames then tell
  };

  RequestSamples(const Memory& memory, const Interpreter& ruby, const VmRoots& roots,
                 Recording& recording)
      : memory_(memory), values_(memory_, ruby, roots), recording_(recording) {}

  void add(const WatchedThread& thread, const StackReader::Trail& trail, Sample sample);
  void finish();

 private:
  // A thread's latest request. Until that is routed it has no name, and its samples are held.
  struct Served {
    uint64_t identity = 0;
    Address env;
    uint64_t epoch = 0;
    std::string name;
    std::vector<std::pair<Sample, std::string>> held;  // each with a name for want of that one
    std::map<std::string, uint64_t> runs;              // of each statement
    Address last_statement;
    int cache_readings = 0;
  };

  void list_calls(const StackReader::Trail& trail, StackId stack);
  void count_statement(const Request& request, frameworks::Calls calls, Served& served);
  void release(Served& served);
  void close(Served& served);

  CachedMemory memory_;
  FrameworkValues values_;
  Recording& recording_;
  uint64_t epoch_ = 0;
  std::unordered_map<uint64_t, Served> served_;  // by the thread's number
  std::vector<frameworks::Call> calls_;
  bool has_seen_fibers_ = false;
};

}  // namespace biopsy::ruby
