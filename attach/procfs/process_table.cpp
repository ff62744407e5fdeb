#include "attach/procfs/process_table.h"

#include <linux/kcmp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "attach/procfs/proc.h"
#include "base/io/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

std::vector<int> listed_children(int pid) {
  std::vector<int> children;
  for (const int thread : proc::threads(pid)) {
    const std::string file = proc::path(pid, "task/" + std::to_string(thread) + "/children");
    const std::string list = read_whole_file(file).value_or("");
    for (const std::string_view word : split(list, ' ')) {
      if (const auto child = parse_unsigned(word)) children.push_back(static_cast<int>(*child));
    }
  }
  return children;
}

// For a kernel that was built without those lists.
std::vector<int> sought_children(int pid) {
  std::vector<int> children = proc::numbered_entries("/proc");
  std::erase_if(children, [&](int each) { return proc::status(each).number("PPid") != pid; });
  return children;
}

bool is_ours(int pid) {
  return pid == getpid() || read_whole_file(proc::path(pid, "comm")) == "biopsy-copy\n";
}

// As between vfork and exec.
bool share_memory(int one, int other) {
  return syscall(SYS_kcmp, one, other, KCMP_VM, 0, 0) == 0;
}

class ProcTable : public ProcessTable {
 public:
  bool is_alive(int pid) const override { return proc::is_alive(pid); }
  std::string program_id(int pid) const override { return proc::identify_program(pid); }

  std::string identity(int pid) const override {
    return std::to_string(proc::innermost_id(pid)) + "-" + proc::identify_program(pid);
  }

  Clock::time_point started_by(int pid) const override {
    const Duration tick = Duration(std::chrono::seconds(1)) / sysconf(_SC_CLK_TCK);
    const auto ticks = static_cast<int64_t>(parse_unsigned(proc::start_time(pid)).value_or(0));
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    const Duration uptime = std::chrono::seconds(now.tv_sec) + Duration(now.tv_nsec);
    return Clock::now() - uptime + tick * (ticks + 1);
  }

  std::optional<Usage> usage(int pid) const override {
    const proc::Fields status = proc::status(pid);
    const auto kibibytes = status.number("VmRSS");
    if (!kibibytes) return std::nullopt;
    Usage usage{.resident_bytes = *kibibytes * 1024};
    usage.unreclaimable_bytes = 1024 * (*kibibytes - status.number("RssFile").value_or(0) +
                                        status.number("VmSwap").value_or(0));
    clockid_t clock = 0;
    timespec time{};
    if (clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0) {
      usage.cpu_time = std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
    }
    return usage;
  }

  std::string title(int pid) const override {
    const std::string line = read_whole_file(proc::path(pid, "cmdline")).value_or("");
    std::vector<std::string> words;
    for (const std::string_view word : split(line, '\0')) {
      words.emplace_back(word.starts_with('/') ? base_name(word) : word);
    }
    return std::string(trim(join(words, " ")));
  }

  std::vector<std::string> thread_names(int pid) const override {
    std::vector<std::string> names;
    for (const int thread : proc::threads(pid)) {
      names.emplace_back(trim(read_whole_file(proc::path(thread, "comm")).value_or("")));
    }
    return names;
  }

  std::vector<int> children(int pid) const override {
    std::vector<int> children = has_lists_ ? listed_children(pid) : sought_children(pid);
    std::erase_if(children, [&](int child) { return is_ours(child) || share_memory(pid, child); });
    return children;
  }

 private:
  bool has_lists_ = access("/proc/thread-self/children", F_OK) == 0;
};

}  // namespace

const ProcessTable& local_processes() {
  static const ProcTable table;
  return table;
}

}  // namespace biopsy
