#include "foreign_files.h"

#include <stdexcept>

#include "profile/formats/read_profile.h"
#include "support/process.h"

namespace biopsy::test {

ForeignFiles::ForeignFiles(const std::string& interpreter, const std::string& program) {
  // The name needs escapes in a URL.
  script = folder.write("a é " + program, read_file(source_path("tests/programs/" + program)));
  report = Json::parse(output_of({"env", "LC_ALL=C.UTF-8", interpreter, script, folder.path()}));
}

Recording ForeignFiles::read(const std::string& name) const {
  Monitor monitor;
  return read_profile(folder.path(name), monitor);
}

const ForeignFiles& stackprof_files() {
  static const ForeignFiles files("ruby", "stackprof_dumps.rb");
  return files;
}

const ForeignFiles& cprofile_files() {
  static const ForeignFiles files("python3", "cprofile_dumps.py");
  return files;
}

const ForeignFiles& cpuprofile_files() {
  static const ForeignFiles files("node", "cpuprofile_dumps.js");
  return files;
}

CallGraph::Call call_in(const CallGraph& graph, const std::string& caller,
                        const std::string& callee) {
  for (const CallGraph::Call& call : graph.calls) {
    if (graph.functions[call.caller].frame.function != caller) continue;
    if (graph.functions[call.callee].frame.function == callee) return call;
  }
  throw std::runtime_error("no call from " + caller + " to " + callee);
}

std::map<std::string, double> folded(const Profile& profile) {
  std::map<std::string, double> stacks;
  for (const StackId stack : profile.weighted_stacks()) {
    std::string names;
    for (const FrameId frame : profile.frames_of(stack)) {
      names.insert(0, profile.frame(frame).function + (names.empty() ? "" : ";"));
    }
    stacks[names] += profile.values(stack)[0];
  }
  return stacks;
}

}  // namespace biopsy::test
