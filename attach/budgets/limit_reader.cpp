#include "attach/budgets/limit_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "attach/budgets/copy_cost.h"
#include "attach/budgets/exit_watch.h"
#include "attach/budgets/spare.h"
#include "attach/procfs/proc.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

using Kind = Limit::Kind;

uint64_t count_lines(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 16 << 10> bytes;
  uint64_t lines = 0;
  for (ssize_t count = 0; (count = read(file.number(), bytes.data(), bytes.size())) > 0;) {
    lines += std::count(bytes.begin(), bytes.begin() + count, '\n');
  }
  return lines;
}

class Reader : public LimitReader {
 public:
  explicit Reader(int pid)
      : pid_(pid),
        headroom_(pid),

        task_groups_(pid, "pids"),
        cpu_groups_(pid, "cpu"),
        exit_(pid, headroom_.cgroups()) {
    const Cgroups ours(getpid(), "memory");
    for (const Cgroup& group : headroom_.cgroups().visible) {
      if (ours.path == headroom_.cgroups().path || std::ranges::count(ours.visible, group) > 0) {
        shared_with_us_.push_back(&group);
      }
    }
    // Each holds a descriptor, and a cluster has many workers.
    std::erase_if(task_groups_.visible,
                  [](const Cgroup& each) { return !each.number("pids.max"); });
    std::erase_if(cpu_groups_.visible, [](const Cgroup& each) {
      return !each.number("cpu.cfs_quota_us") && std::isdigit(each.text("cpu.max")[0]) == 0;
    });
  }

  std::vector<Limit> read() override {
    constexpr int kRestForCounting = 50;
    exit_.look();
    if (const auto began = Clock::now(); began >= next_count_) {
      count();
      next_count_ = began + (Clock::now() - began) * kRestForCounting;
    }
    std::vector<Limit> limits;
    add_memory(limits);
    std::ranges::copy(counted_, std::back_inserter(limits));
    add_throttling(limits);
    return limits;
  }

  uint64_t memory_for_copy() const override { return biopsy::memory_for_copy(pid_); }
  Ending ending() override { return exit_.ending(); }

 private:
  // The machine's figures would be a false comfort where a cgroup cannot be seen.
  void add_memory(std::vector<Limit>& limits) const {
    if (headroom_.cgroups().is_hidden) return;
    Headroom::Reading free = headroom_.read_cgroups();
    if (free.group == nullptr) free = headroom_.read();
    if (free.limit == 0) return;
    const bool has_us =
        free.group == nullptr || std::ranges::count(shared_with_us_, free.group) > 0;
    const proc::Fields ours("/proc/self/status");
    limits.push_back(
        {Kind::kMemory, free.limit - std::min(free.limit, free.bytes), free.limit,
         free.group != nullptr ? "its cgroup " + free.group->name() : "this machine",
         has_us ? 1024 * (ours.number("RssAnon").value_or(0) + ours.number("VmPTE").value_or(0))
                : 0});
  }

  void count() {
    counted_.clear();
    if (const auto most =
            parse_unsigned(trim(read_whole_file("/proc/sys/vm/max_map_count").value_or("")))) {
      counted_.push_back(
          {Kind::kMappings, count_lines(proc::path(pid_, "maps")), *most, "vm.max_map_count"});
    }
    if (const auto most = soft_limit(pid_, "Max open files")) {
      const size_t open = proc::numbered_entries(proc::path(pid_, "fd")).size();
      if (open > 0) counted_.push_back({Kind::kDescriptors, open, *most, "RLIMIT_NOFILE"});
    }
    std::vector<Limit> tasks;
    for (const Cgroup& group : task_groups_.visible) {
      const auto most = group.number("pids.max");
      if (!most) continue;
      tasks.push_back({Kind::kTasks, group.number("pids.current").value_or(0), *most,
                       "pids.max of its cgroup " + group.name()});
    }
    if (const Spare spare = spare_tasks_of_user(pid_); spare.amount != UINT64_MAX) {
      const uint64_t most = soft_limit(pid_, "Max processes").value_or(spare.amount);
      tasks.push_back({Kind::kTasks, most - spare.amount, most, spare.limit});
    }
    const auto left = [](const Limit& each) {
      return each.limit - std::min(each.limit, each.used);
    };
    if (!tasks.empty()) counted_.push_back(std::ranges::min(tasks, {}, left));
  }

  // The innermost cgroup that has a quota.
  void add_throttling(std::vector<Limit>& limits) const {
    for (const Cgroup& group : cpu_groups_.visible) {
      const Statistics counts(group.text("cpu.stat"));
      const uint64_t periods = counts.sum({"nr_periods"});
      if (periods == 0) continue;
      limits.push_back({Kind::kThrottling, counts.sum({"nr_throttled"}), periods,
                        "the CPU quota of its cgroup " + group.name()});
      return;
    }
  }

  int pid_;
  Headroom headroom_;
  Cgroups task_groups_, cpu_groups_;
  std::vector<const Cgroup*> shared_with_us_;
  ExitWatch exit_;
  std::vector<Limit> counted_;
  Clock::time_point next_count_;
};

}  // namespace

std::unique_ptr<LimitReader> open_limit_reader(int pid) {
  return std::make_unique<Reader>(pid);
}

}  // namespace biopsy
