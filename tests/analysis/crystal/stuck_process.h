#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <stdexcept>

#include "attach/targets/ptrace_target.h"
#include "crystal/crystal.h"
#include "support/command_lines.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {

inline const std::set<std::string> kParkedForGood{
    "left",   "right",  "orphan", "reader",   "acceptor", "select",  "timed select",
    "sender", "holder", "locker", "receiver", "forever",  "sleeper", "second receiver"};

// One build of stuck.cr that has said "ready".
class StuckProcess : public Process {
 public:
  StuckProcess(const CrystalBuild& build, const Words& arguments)
      : Process(Words{build.program()} + arguments) {
    for (std::string line = read_line(); line != "ready"; line = read_line()) {
      said_[line.substr(0, line.find(' '))] = line.substr(line.find(' ') + 1);
    }
  }

  const std::string& said(const std::string& key) const { return said_.at(key); }

  FiberSnapshot look(const FiberOptions& options = {.reachability = false}) const {
    PtraceTarget target(pid(), build_path("biopsy"));
    Monitor silent;
    return crystal::read_fibers(target, options, silent);
  }

 private:
  std::map<std::string, std::string> said_;
};

inline const Fiber& fiber_named(const FiberSnapshot& snapshot, const std::string& name) {
  const auto found = std::find_if(snapshot.fibers.begin(), snapshot.fibers.end(),
                                  [&](const Fiber& fiber) { return fiber.name == name; });
  if (found == snapshot.fibers.end()) throw std::runtime_error("no fiber is named " + name);
  return *found;
}

}  // namespace biopsy::test
