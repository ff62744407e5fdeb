#pragma once

#include "attach/undo/change.h"
#include "attach/undo/undo_store.h"

namespace biopsy::guardian {

// The changes of one kind that a process has yet to get back. They are in a file before they are in
// the process, so whatever is killed, the next journal of that kind starts with them.
class Journal {
 public:
  // Throws an Error if another run holds it.
  Journal(int pid, ChangeKind kind);
  Journal(const Journal&) = delete;

  int pid() const { return store_.pid(); }

  // None once the process has exited or runs another program.
  std::vector<Change> changes() const;

  // For changes that a debugger makes and undoes.
  void record(const std::vector<Change>& changes);
  void forget();

  // Each stops the process, for `limit` at most.
  struct Outcome {
    bool applied = false;
    Duration pause{};
  };
  Outcome apply(const std::vector<Change>& changes, Duration limit);
  Duration undo(Duration limit);

 private:
  void take_lock(ChangeKind kind) const;

  UndoStore store_;
  UndoStore::File file_;
  std::vector<Change> changes_;
};

}  // namespace biopsy::guardian
