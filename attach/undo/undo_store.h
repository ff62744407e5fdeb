#pragma once

#include <optional>
#include <string>

#include "attach/undo/process_locks.h"
#include "base/address.h"

namespace biopsy {

// Throws an Error if there is none to be had.
Descriptor open_private_folder();

// Where a user's runs of biopsy note what one process has yet to get back: files that are named
// PID-START-KIND, in a private folder. A note is saved before the process is changed, so that
// whatever is killed, the next run can undo the change.
class UndoStore {
 public:
  explicit UndoStore(int pid);

  // `memory` is the process's /proc/PID/mem.
  UndoStore(int pid, Descriptor memory, ProcessLocks locks);

  int pid() const { return pid_; }
  const Descriptor& memory() const { return memory_; }
  const ProcessLocks& locks() const { return locks_; }

  // False once the process has exited, or has called exec.
  bool is_same_program() const;

  struct File {
    std::string kind;
    std::string_view format;  // with its version; empty for a file with no heading
  };

  // Nothing for a file of another format, or about another program.
  std::optional<std::string> load(const File& file) const;

  // A reader finds the old text or the new.
  void save(const File& file, std::string_view text) const;
  void erase(const File& file) const;

  // Does nothing once the program has gone. Any other failure is an Error.
  void write(Address address, std::string_view bytes) const;

 private:
  std::string path_of(const File& file) const;
  std::string heading_of(const File& file) const;

  int pid_;
  Descriptor memory_;  // of the program that it ran when we came
  ProcessLocks locks_;
  std::string program_;  // likewise
  Descriptor folder_;
  std::string prefix_;
};

}  // namespace biopsy
