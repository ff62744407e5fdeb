#pragma once

#include "attach/trace_relay/pipe.h"
#include "attach/undo/undo_store.h"
#include "target/trace_relay.h"

namespace biopsy::tracing {

// One run of tracing, as later commands and the relay need to know it.
struct Entry {
  uint64_t run = 0;  // tells it from the next
  bool is_on = false;
  TraceRelay::Places places;
  uint32_t sections = 0;
  uint32_t original_sections = 0;
  int32_t original_handle = -1;
  Pipe pipe;
  Address stub;
  bool check_seccomp = true;
  bool owns_output = false;  // or else the target writes there too
  Duration ends_at{};        // on our monotonic clock; zero for never
  uint64_t max_bytes = UINT64_MAX;
  uint64_t bytes = 0;
  uint64_t dropped_lines = 0;
  std::string output;
  std::string remark;
  uint64_t mount_of_locks = 0;  // the relay's ProcessLocks::mount()
};

// What commands and the relay share about one process: the entry, notes, locks, and the two words
// in its memory.
class SharedState : private UndoStore {
 public:
  // Their numbers lie past those of any ChangeKind.
  enum class Lock : uint8_t { kSwitching = 64, kRelay };

  // Notes from a command to the relay.
  enum class Note : uint8_t { kStop, kLastLines };

  using UndoStore::locks;
  using UndoStore::memory;
  using UndoStore::pid;
  using UndoStore::UndoStore;

  // Nothing after an exec, too.
  std::optional<Entry> load() const;
  void save(const Entry& entry) const;
  void erase() const;

  void leave(Note note, std::string_view text) const;
  std::optional<std::string> read(Note note) const;
  void erase_notes() const;

  [[nodiscard]] bool try_lock(Lock lock) const { return locks().try_lock(number_of(lock)); }
  void unlock(Lock lock) const { locks().unlock(number_of(lock)); }
  bool is_held_elsewhere(Lock lock) const { return locks().is_held_elsewhere(number_of(lock)); }

  // Nothing once the process has exited or runs another program.
  std::optional<uint32_t> word_at(Address address) const;
  void set_word(Address address, uint32_t value) const;

  // Neither stops the process.
  void switch_on(const Entry& entry) const;
  void switch_back(const Entry& entry) const;

 private:
  static uint8_t number_of(Lock lock) { return static_cast<uint8_t>(lock); }
  void swap_words(const TraceRelay::Places& places, uint32_t sections, int32_t handle) const;
};

}  // namespace biopsy::tracing
