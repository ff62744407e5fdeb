#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "target/target.h"

namespace biopsy {

// Processes that are watched over the same interval, and paused one at a time.
class Turns {
 public:
  // `root` is the one that a debugger holds, if any. It need not be among them.
  Turns(Target& root, std::vector<Target*> targets, Monitor& monitor)
      : root_(root), targets_(std::move(targets)), failures_(targets_.size()), monitor_(monitor) {}
  Turns(Target& only, Monitor& monitor) : Turns(only, {&only}, monitor) {}

  size_t size() const { return targets_.size(); }
  Target& root() const { return root_; }
  Target& operator[](size_t index) const { return *targets_[index]; }

  // An Error ends that process's part. It is thrown on if there is only the one.
  void each(const std::function<void(size_t index)>& work);
  const std::optional<Error>& failure_of(size_t index) const { return failures_[index]; }

  // As Target's. They have exited only when all have.
  SampledRun run_with(const Sampler& sampler, Duration duration);
  bool let_run(Duration duration);

 private:
  Target& root_;
  std::vector<Target*> targets_;
  std::vector<std::optional<Error>> failures_;
  Monitor& monitor_;
};

}  // namespace biopsy
