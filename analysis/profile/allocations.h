#pragma once

#include <optional>
#include <string>
#include <vector>

#include "profile/profile.h"

namespace biopsy {

struct TrackOptions {
  std::optional<Duration> duration;  // none: until Ctrl-C or the target's exit
  bool every = false;
  bool native = false;  // malloc and mmap, and not the collector's allocator
  std::string symbols_file;
};

// Which stacks allocated, and how much of that is still alive.
struct Allocations {
  enum Amount : uint8_t { kCount, kBytes, kLiveCount, kLiveBytes };

  // Under the names that pprof knows from Go's heap profiles.
  Profile profile{{{"alloc_objects", "count"},
                   {"alloc_space", "bytes"},
                   {"inuse_objects", "count"},
                   {"inuse_space", "bytes"}}};

  std::string source;  // "process 4211"
  bool is_sampled = true;
  bool is_native = false;
  uint64_t samples = 0;
  uint64_t lost_samples = 0;
  Duration pause{};
  std::optional<int> exit_status;  // of a program that was started, and has ended
  std::string standard_library;    // the folder, with its last slash
  std::string liveness_left_out;   // why it is unknown what is still alive; empty if it is known
  std::map<FrameId, std::string> packages;  // of the C frames whose library is part of one
  std::vector<std::string> notes;
};

}  // namespace biopsy
