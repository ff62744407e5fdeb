#include "support/cgroup.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

bool write_to(const std::string& path, const std::string& value) {
  return write_all(Descriptor(open(path.c_str(), O_WRONLY | O_CLOEXEC)).number(), value);
}

}  // namespace

// In version 2 only the root may have both processes and controlled children.
Cgroup::Cgroup(const std::string& controller) {
  static int made = 0;
  std::string parent = "/sys/fs/cgroup";
  const std::string own = read_file("/proc/self/cgroup");
  for (const std::string_view line : split(own, '\n')) {
    const size_t at = line.find(":" + controller + ":");
    if (at == line.npos) continue;
    parent += "/" + controller + std::string(line.substr(at + controller.size() + 2));
    is_version_2_ = false;
  }
  folder_ = fmt::format("{}/biopsy-test-{}-{}", parent, getpid(), ++made);
  if ((is_version_2_ && !write_to(parent + "/cgroup.subtree_control", "+" + controller)) ||
      mkdir(folder_.c_str(), 0755) != 0) {
    folder_.clear();
    skip("cannot make a cgroup with the controller " + controller);
  } else if (is_version_2_ && controller == "memory") {
    set("memory.oom.group", "1");
    set("memory.swap.max", "0");
  } else if (controller == "memory") {
    set("memory.swappiness", "0");
  }
}

// A guardian, or a process that was killed, may take a moment to leave.
Cgroup::~Cgroup() {
  for (int tries = 0; *this && rmdir(folder_.c_str()) != 0 && tries < 1000; ++tries) usleep(5'000);
}

Words Cgroup::enter() const {
  return {"sh", "-c", R"(echo $$ > "$0/cgroup.procs" && exec "$@")", folder_};
}

Words Cgroup::enter_container() const {
  const std::string mount =
      is_version_2_
          ? "mount -t cgroup2 none /sys/fs/cgroup"
          : "mount -t tmpfs none /sys/fs/cgroup && for each in memory pids; do mkdir "
            "/sys/fs/cgroup/$each && mount -t cgroup -o $each none /sys/fs/cgroup/$each; done";
  return enter() + Words{"unshare", "--cgroup",
                         "--mount", "sh",
                         "-c",      "umount -l /sys/fs/cgroup && " + mount + R"( && exec "$@")",
                         "sh"};
}

bool Cgroup::set(const std::string& file, const std::string& value) const {
  return write_to(folder_ + "/" + file, value);
}

bool Cgroup::limit_memory(uint64_t bytes) const {
  return set(is_version_2_ ? "memory.max" : "memory.limit_in_bytes", std::to_string(bytes));
}

uint64_t Cgroup::oom_kills() const {
  const std::string text =
      read_file(folder_ + (is_version_2_ ? "/memory.events" : "/memory.oom_control"));
  return std::stoull(text.substr(text.find("\noom_kill ") + 10));
}

}  // namespace biopsy::test
