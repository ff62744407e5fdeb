#include "attach/procfs/file_locks.h"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "attach/procfs/proc.h"
#include "base/io/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::proc {
namespace {

struct ListedLock {
  bool is_awaited = false;
  int pid = 0;
  std::string file;  // "08:01:5678", its device and inode
};

// From lines like "1: FLOCK ADVISORY WRITE 42 08:01:5678 0 EOF". A waiter's has "->" first.
std::vector<ListedLock> listed_locks() {
  const std::string lines = read_whole_file("/proc/locks").value_or("");
  std::vector<ListedLock> locks;
  for (const std::string_view line : split(lines, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() < 8 || words[words.size() - 7] != "FLOCK") continue;
    locks.push_back({words[1] == "->",
                     static_cast<int>(parse_unsigned(words[words.size() - 4]).value_or(0)),
                     std::string(words[words.size() - 3])});
  }
  return locks;
}

std::optional<std::pair<dev_t, ino_t>> file_behind(int pid, int descriptor) {
  struct stat status {};
  if (stat(descriptor_path(pid, descriptor).c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

bool holds_lock(int pid, int descriptor) {
  return Fields(path(pid, fmt::format("fdinfo/{}", descriptor))).text("lock").find("FLOCK") !=
         std::string_view::npos;
}

}  // namespace

FileLock file_lock_of(int pid, int descriptor) {
  const auto file = file_behind(pid, descriptor);
  if (!file) return {};
  for (const int other : numbered_entries(path(pid, "fd"))) {
    if (other != descriptor && file_behind(pid, other) == file && holds_lock(pid, other)) {
      return {.descriptor = other};
    }
  }

  const std::vector<ListedLock> locks = listed_locks();
  const std::string inode = fmt::format(":{}", file->second);
  const auto held = std::ranges::find_if(locks, [&](const ListedLock& lock) {
    return !lock.is_awaited && lock.pid != pid && lock.file.ends_with(inode);
  });
  if (held == locks.end()) return {};
  const auto is_ours_and_awaited = [&](const ListedLock& wanted) {
    return wanted.is_awaited && wanted.pid == held->pid &&
           std::ranges::any_of(locks, [&](const ListedLock& lock) {
             return !lock.is_awaited && lock.pid == pid && lock.file == wanted.file;
           });
  };
  return {.pid = held->pid, .waits_for_us = std::ranges::any_of(locks, is_ours_and_awaited)};
}

}  // namespace biopsy::proc
