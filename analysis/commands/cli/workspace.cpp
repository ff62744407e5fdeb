#include "commands/cli/workspace.h"

#include <sys/stat.h>

namespace biopsy {
namespace {

int64_t in_nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec);
}

}  // namespace

std::optional<FileVersion> FileVersion::of(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return FileVersion{status.st_dev, status.st_ino, status.st_size, in_nanoseconds(status.st_mtim),
                     in_nanoseconds(status.st_ctim)};
}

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
