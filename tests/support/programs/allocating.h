#pragma once

#include "support/programs/crystal_programs.h"

namespace biopsy::test {

// A running tests/programs/allocating.cr.
class Allocating : public Process {
 public:
  // `wrapper` is a program to start it with.
  explicit Allocating(const CrystalBuild& build, const Words& wrapper = {});

  // Returns the command's result.
  std::string obey(const std::string& command);

  // Waits for its working threads to get further.
  void wait_for_progress();
};

// With a shared collector and a linked one. Where BIOPSY_ALL_BUILDS is set, every build with
// symbols.
std::vector<CrystalBuild> allocating_builds();

}  // namespace biopsy::test
