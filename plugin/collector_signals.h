#pragma once

#include <lldb/API/SBProcess.h>
#include <lldb/API/SBUnixSignals.h>

#include <vector>

namespace biopsy {

// Keeps a collector's signals from a thread that runs a call of ours, and sends them again
// afterwards. The handler of "suspend" would wait for ever for a thread that we hold, and "resume"
// would be spent on the call, not on the sleep that it is meant to end. Only LLDB's server could
// block them. Sending again changes who the sender is, which these handlers do not look at.
class CollectorSignalsDeferred {
 public:
  CollectorSignalsDeferred(const lldb::SBProcess& process, int thread);
  CollectorSignalsDeferred(const CollectorSignalsDeferred&) = delete;
  ~CollectorSignalsDeferred();

  // To be called once after each stop.
  void note_stop();

 private:
  struct Held {
    int number;
    bool used_to_stop;
  };

  bool send(int number) const;

  lldb::SBProcess process_;
  lldb::SBUnixSignals signals_;
  int pid_;
  int thread_;
  std::vector<Held> held_;
  std::vector<int> owed_;
};

}  // namespace biopsy
