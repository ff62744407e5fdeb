#include "commands/cli/workspace.h"

namespace biopsy {

const LoadedHeap* Workspace::file(const FileVersion& version) const {
  for (const LoadedHeap& each : files_) {
    if (each.version == version) return &each;
  }
  return explored_ && explored_->version == version ? &*explored_ : nullptr;
}

void Workspace::make_room_for(const std::string& path) {
  std::erase_if(files_, [&](const LoadedHeap& each) { return each.path == path; });
  if (files_.size() >= kMostFiles) files_.erase(files_.begin());
}

void Workspace::keep_file(LoadedHeap loaded) {
  make_room_for(loaded.path);
  files_.push_back(std::move(loaded));
}

const LoadedHeap* Workspace::process(const ProcessStop& stop) {
  if (process_stop_ != stop) process_.reset();
  return process_ ? &*process_ : nullptr;
}

void Workspace::keep_process(const ProcessStop& stop, LoadedHeap loaded) {
  process_stop_ = stop;
  process_ = std::move(loaded);
}

}  // namespace biopsy
