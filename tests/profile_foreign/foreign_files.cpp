#include "foreign_files.h"

#include <stdexcept>

#include "base/error.h"
#include "profile/formats/read_profile.h"
#include "support/process.h"

namespace biopsy::test {

ForeignFiles::ForeignFiles(const std::string& interpreter, const std::string& program) {
  // The name needs escapes in a URL.
  script = folder.write("a é " + program, read_file(source_path("tests/programs/" + program)));
  const Outcome outcome = run({"env", "LC_ALL=C.UTF-8", interpreter, script, folder.path()});
  if (outcome.exit_code != 0) throw std::runtime_error(program + " failed: " + outcome.err);
  report = Json::parse(outcome.out);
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

Recording parse(const std::string& bytes) {
  Monitor monitor;
  return parse_profile(bytes, "the file", monitor);
}

std::string refusal(const std::string& bytes) {
  try {
    parse(bytes);
  } catch (const Error& error) {
    return error.what();
  }
  return "it was accepted";
}

CallGraph graph_of(const Recording& recording) {
  return recording.graph ? *recording.graph : call_graph_of(recording.profile);
}

CallGraph::Function function_in(const CallGraph& graph, const std::string& name) {
  for (const CallGraph::Function& function : graph.functions) {
    if (function.frame.function == name) return function;
  }
  throw std::runtime_error("no function " + name);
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
