#pragma once

#include <string>
#include <vector>

#include "support/process.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {

// tests/programs/shares.cr, running, and its tracing as nm and /proc show it.
class Traced {
 public:
  // `settings` are like "CRYSTAL_TRACE=sched".
  explicit Traced(const std::string& program, const Words& arguments = {},
                  const Words& settings = {}, const std::string& unstripped = "");

  int pid() const { return process_.pid(); }
  Process& process() { return process_; }

  // Runs `biopsy tracing WORDS -p PID`; the second adds --json, and throws unless it succeeds.
  Outcome run(Words words) const;
  Json json(Words words) const;

  uint32_t sections() const { return word_at(sections_); }

  // Both variables, without the bit that parks the handle, and what each descriptor leads to.
  std::string state() const;
  const std::string& first_state() const { return first_state_; }
  void wait_until_restored() const;

  // The pids of its relays.
  std::vector<int> relays() const;

  // Until the two busy fibers have had this many more turns.
  void wait_for_turns(int count = 20);

 private:
  Words command(Words words) const;
  uint32_t word_at(uint64_t address) const;

  Process process_;
  uint64_t sections_ = 0;
  uint64_t handle_ = 0;
  std::string first_state_;
};

// The builds with -Dtracing that CI can afford, or with BIOPSY_SOAK_BUILDS all four.
std::vector<CrystalBuild> tracing_builds();

}  // namespace biopsy::test
