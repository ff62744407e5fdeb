#pragma once

#include <string>

#include "recordings.h"
#include "support/environment.h"
#include "support/json.h"

namespace biopsy::test {

// What a real profiler wrote, and what its own tools say of that. Each is made once.
struct ForeignFiles {
  ForeignFiles(const std::string& interpreter, const std::string& program);

  Recording read(const std::string& name) const;

  Scratch folder;
  std::string script;  // the program that was profiled
  Json report;
};

const ForeignFiles& stackprof_files();
const ForeignFiles& cprofile_files();
const ForeignFiles& cpuprofile_files();

// Throws if there is none.
CallGraph::Call call_in(const CallGraph& graph, const std::string& caller,
                        const std::string& callee);

// By stack, as "outer;inner".
std::map<std::string, double> folded(const Profile& profile);

}  // namespace biopsy::test
