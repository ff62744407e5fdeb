#include "attach/budgets/own_budget.h"

#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <algorithm>

#include "attach/budgets/needs.h"
#include "attach/budgets/spare.h"
#include "attach/procfs/proc.h"
#include "base/numbers.h"

namespace biopsy {
namespace {

// So much of what is spare is given out before it is measured again, and needs no touching.
constexpr uint64_t kSmallShare = 32;
constexpr Duration kLongestBetweenMeasurements = std::chrono::milliseconds(10);
constexpr uint64_t kTasksForWorkers = 64;
constexpr uint64_t kLeastOfAHeap = 8 << 20;  // below that, a dump would not fit either

uint64_t resident_bytes() {
  return proc::Fields("/proc/self/status").number("RssAnon").value_or(0) * 1024;
}

bool has_limit(const Headroom& headroom) {
  return headroom.read_cgroups().bytes != UINT64_MAX;
}

}  // namespace

OwnBudget::OwnBudget(const Safeguards& safeguards)
    : safeguards_(safeguards),
      ours_(getpid()),
      resident_at_first_(resident_bytes()),
      has_memory_limit_(has_limit(ours_)) {}

OwnBudget::~OwnBudget() {
  if (earlier_oom_score_) proc::set_oom_score(getpid(), *earlier_oom_score_);
}

void OwnBudget::protect(int pid, bool is_our_child) {
  if (!is_our_child) {
    offer_ourselves_to_the_oom_killer();
    check_needs(pid, {}, "biopsy itself", safeguards_);
  }
  allows_workers_ = std::ranges::none_of(
      spare_tasks(pid, Cgroups(pid, "pids")),
      [](const Spare& spare) { return spare.binds_us && spare.amount < kTasksForWorkers; });
  if (!safeguards_.check_memory || is_our_child) return;

  Headroom theirs(pid);
  const std::string& path = theirs.cgroups().path;
  const bool is_inside = path == "/" ? !ours_.cgroups().path.starts_with("/..")
                                     : (ours_.cgroups().path + "/").starts_with(path + "/");
  if (is_inside) require_visible(pid, theirs.cgroups(), "memory");
  // A pod's limit is the sum of its containers'. A sidecar without one takes from the others.
  const bool is_neighbour = path.starts_with("/..") && !has_memory_limit_;
  if (is_neighbour && has_limit(theirs)) has_memory_limit_ = true;

  const std::lock_guard lock(mutex_);
  target_ = pid;
  measured_at_ = {};
  if (is_neighbour) neighbour_.emplace(std::move(theirs));
  claim(0);
}

void OwnBudget::offer_ourselves_to_the_oom_killer() {
  if (!earlier_oom_score_) earlier_oom_score_ = read_whole_file("/proc/self/oom_score_adj");
  if (!is_outlasting_) proc::set_oom_score(getpid(), "1000");
}

void OwnBudget::outlast_target(bool is_on) {
  is_outlasting_ = true;  // setting the score allocates
  if (earlier_oom_score_) proc::set_oom_score(getpid(), is_on ? *earlier_oom_score_ : "1000");
  is_outlasting_ = is_on;
}

void OwnBudget::give_back() {
  malloc_trim(0);
}

bool OwnBudget::claim(uint64_t bytes) {
  if (!safeguards_.check_memory || is_outlasting_) return false;
  const std::lock_guard lock(mutex_);
  if (is_measuring_ || (target_ == 0 && !has_memory_limit_)) return false;
  claimed_ += bytes;
  if (claimed_ > spare_ / kSmallShare ||
      Clock::now() - measured_at_ > kLongestBetweenMeasurements) {
    is_measuring_ = true;
    try {
      measure(bytes);
    } catch (...) {
      is_measuring_ = false;
      throw;
    }
    is_measuring_ = false;
  }
  return bytes > spare_ / kSmallShare;
}

void OwnBudget::claim_for_file(uint64_t bytes) {
  claim(bytes);
  in_files_ += bytes;
}

uint64_t OwnBudget::taken() const {
  return std::max(resident_bytes(), resident_at_first_) - resident_at_first_ + in_files_;
}

// With no live target the machine may swap, and whether it should is the user's business.
Headroom::Reading OwnBudget::read(uint64_t taken) const {
  Headroom::Reading least = target_ != 0 ? ours_.read() : ours_.read_cgroups();
  Headroom::Reading theirs = neighbour_ ? neighbour_->read_cgroups() : Headroom::Reading();
  theirs.bytes -= std::min(theirs.bytes, taken);
  if (theirs.bytes < least.bytes) least = {theirs.bytes, "in the pod that it may share"};
  return least;
}

void OwnBudget::measure(uint64_t wanted) {
  const uint64_t held = taken();
  const Headroom::Reading free = read(held);
  const uint64_t needed = wanted + memory_to_leave(target_ != 0 ? held + wanted : 0);
  spare_ = free.bytes - std::min(free.bytes, needed);
  claimed_ = 0;
  measured_at_ = Clock::now();
  if (free.bytes >= needed) return;

  const std::string what = fmt::format(
      "gave up before memory ran out: it holds {}, would need {} more with a margin, and "
      "only {} is free {}.",
      format_bytes(held), format_bytes(needed), format_bytes(free.bytes), free.where);
  constexpr const char* kOtherwise = "raise the limit, or take the risk with --skip-check memory.";
  if (in_files_ > held / 2) {
    throw OverBudget(Error(what, fmt::format("The file is on a tmpfs, which is memory. Write it to "
                                             "a disk, end its name in .zst, {}",
                                             kOtherwise)));
  }
  if (target_ == 0) {
    throw OverBudget(Error(what, "Run this outside the container, or on another machine."));
  }
  if (held + wanted < kLeastOfAHeap) {
    throw OverBudget(Error(what, fmt::format("Run biopsy on the host, {}", kOtherwise)));
  }
  throw OverBudget(Error(
      what,
      fmt::format(
          "Run biopsy on the host, {} Of the heap commands, `heap dump FILE -p {}` here needs "
          "the least, and its file can be read elsewhere.",
          kOtherwise, target_)));
}

}  // namespace biopsy
