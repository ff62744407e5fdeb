#pragma once

#include <atomic>
#include <mutex>
#include <optional>

#include "attach/budgets/headroom.h"
#include "base/budget/budget.h"
#include "base/duration.h"
#include "target/safeguards.h"

namespace biopsy {

// Keeps this process from filling its own cgroups, which it often shares with a service.
class OwnBudget : public Budget {
 public:
  explicit OwnBudget(const Safeguards& safeguards);
  OwnBudget(const OwnBudget&) = delete;
  ~OwnBudget() override;

  void protect(int pid, bool is_our_child) override;
  bool claim(uint64_t bytes) override;
  void outlast_target(bool is_on) override;
  void give_back() override;
  void claim_for_file(uint64_t bytes) override;
  bool has_memory_limit() const override { return has_memory_limit_; }
  bool allows_workers() const override { return allows_workers_; }

 private:
  uint64_t taken() const;
  Headroom::Reading read(uint64_t taken) const;
  void measure(uint64_t wanted);
  void offer_ourselves_to_the_oom_killer();

  Safeguards safeguards_;
  Headroom ours_;
  uint64_t resident_at_first_;
  std::atomic<bool> has_memory_limit_;
  std::atomic<bool> allows_workers_ = true;
  std::atomic<bool> is_outlasting_ = false;
  std::atomic<uint64_t> in_files_ = 0;
  std::optional<std::string> earlier_oom_score_;

  // Measuring allocates, and so claims.
  std::recursive_mutex mutex_;
  bool is_measuring_ = false;
  int target_ = 0;
  std::optional<Headroom> neighbour_;  // the target's, if a limit that we cannot see may hold both
  uint64_t spare_ = 0;                 // at the last measurement
  uint64_t claimed_ = 0;               // since then
  Clock::time_point measured_at_;
};

}  // namespace biopsy
