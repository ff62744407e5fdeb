#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/file_version.h"
#include "commands/cli/front_end.h"

namespace biopsy {

class Heap;

struct LoadedHeap {
  std::shared_ptr<Heap> heap;
  std::string name;  // for messages
  std::string path;  // absolute; empty for a process and for standard input
  std::optional<FileVersion> version;
  std::string symbols_file;  // that gave it its names

  bool can_be_read_again() const { return version && version == FileVersion::of(path); }
};

// The heaps that outlast a command, in a debugger and in `heap explore`.
class Workspace {
 public:
  const LoadedHeap* file(const FileVersion& version) const;
  const LoadedHeap* last_file() const { return files_.empty() ? nullptr : &files_.back(); }
  // Frees what reading `path` will replace, so that both are never in memory.
  void make_room_for(const std::string& path);
  void keep_file(LoadedHeap loaded);

  // Frees the heap of any other stop. A core is a stop of process 0.
  const LoadedHeap* process(const ProcessStop& stop);
  void keep_process(const ProcessStop& stop, LoadedHeap loaded);

  // The heap that stands for a missing SOURCE while `heap explore` runs.
  const LoadedHeap* explored() const { return explored_ ? &*explored_ : nullptr; }
  void explore(std::optional<LoadedHeap> loaded) { explored_ = std::move(loaded); }

 private:
  static constexpr size_t kMostFiles = 3;  // as many as one command reads

  std::vector<LoadedHeap> files_;  // the last used last
  std::optional<LoadedHeap> process_;
  ProcessStop process_stop_;
  std::optional<LoadedHeap> explored_;
};

}  // namespace biopsy
