#pragma once

#include "attach/debugger/debugger.h"
#include "attach/guardian/client.h"
#include "attach/undo/change.h"

namespace biopsy {

// A command's changes of one kind to a process. Its guardian undoes them if the command does not.
class JournaledChanges {
 public:
  // Starts by undoing what an earlier run left. `debugger` is the one that holds the process, if
  // any.
  JournaledChanges(std::string executable, const guardian::Subject& subject, ChangeKind kind,
                   Debugger* debugger, Monitor& monitor);
  JournaledChanges(const JournaledChanges&) = delete;
  ~JournaledChanges();

  // As apply_changes().
  [[nodiscard]] bool apply(const std::vector<Change>& changes, Target& target, Monitor& monitor);

  // A process that has exited, or runs another program by now, is left alone.
  void undo();

  guardian::Client& guardian() { return *guardian_; }
  Duration pause() const { return pause_; }

 private:
  void open(Monitor& monitor);
  void undo_once();

  std::string executable_;
  guardian::Subject subject_;
  ChangeKind kind_;
  Debugger* debugger_;
  std::optional<guardian::Client> guardian_;
  bool changed_ = false;
  Duration pause_{};
};

}  // namespace biopsy
