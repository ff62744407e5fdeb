#pragma once

#include <doctest/doctest.h>
#include <fmt/core.h>

#include <algorithm>

#include "support/cgroup.h"
#include "support/command_lines.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"
#include "support/programs/ruby_holder.h"
#include "support/rounds.h"

namespace biopsy::test {

inline Words limited_ruby(int objects, const std::string& work) {
  return {"/usr/bin/ruby", source_path("tests/programs/limited.rb"), std::to_string(objects), work};
}

// tests/programs/limited.rb or limited.cr, running and ready.
class Limited : public Process {
 public:
  explicit Limited(const Words& words) : Process(words) { wait_for("ready"); }

  // Throws if it has ended.
  void work(const std::string& name) {
    send(name + "\n");
    REQUIRE(read_line() == "done");
  }

  uint64_t bytes(const std::string& key) const { return std::stoull(status_of(pid(), key)) << 10; }

  // `wrapper` starts biopsy.
  Outcome inspect(const Words& wrapper, const Words& command) const {
    return run(wrapper + Words{build_path("biopsy")} + command +
               Words{"-p", pid_text(), "--timeout", "10m"});
  }
};

// True if it answered. A refusal names a cause and a next step.
inline bool check_answer_or_refusal(const Outcome& outcome, const Words& causes) {
  INFO(outcome.err);
  if (outcome.exit_code == 0) return true;
  CHECK(outcome.exit_code == 1);
  CHECK(std::ranges::any_of(causes, [&](const auto& each) { return contains(outcome.err, each); }));
  CHECK(std::ranges::count(outcome.err, '\n') >= 2);
  return false;
}

// From `first` to `last`, in as many steps as the short or the long form takes.
inline std::vector<double> sweep(double first, double last, int short_form) {
  const int count = rounds("BIOPSY_SOAK_STEPS", short_form);
  std::vector<double> steps;
  for (int i = 0; i < count; ++i) steps.push_back(first + (last - first) * i / (count - 1));
  return steps;
}

}  // namespace biopsy::test
