#pragma once

#include "profile/profiler.h"
#include "ruby/cpu_time/thread_watcher.h"

namespace biopsy::ruby {

// Labels threads and fibers by their names, or else by where their blocks were written.
class Owners {
 public:
  Owners(const Memory& memory, const Interpreter& ruby, const VmRoots& roots,
         const ProfileOptions& options, Profile& profile)
      : memory_(memory), ruby_(ruby), roots_(roots), options_(options), profile_(profile) {}

  // Reads the target, so the caller keeps the result.
  OwnerId of(const WatchedThread& thread, const FiberIdentity& fiber);

 private:
  const Memory& memory_;
  const Interpreter& ruby_;
  const VmRoots& roots_;
  const ProfileOptions& options_;
  Profile& profile_;
};

}  // namespace biopsy::ruby
