// A libFuzzer harness for the readers of profile files.
#include <cmath>
#include <cstdlib>

#include "base/error.h"
#include "profile/formats/read_profile.h"

using namespace biopsy;

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  try {
    Monitor monitor;
    const Recording recording = parse_profile({data, size}, "input", monitor);
    const CallGraph graph = call_graph_of(recording);
    for (const CallGraph::Function& function : graph.functions) {
      if (!std::isfinite(function.total) || !std::isfinite(function.self)) std::abort();
    }
  } catch (const Error&) {
    // A refusal is a proper answer.
  }
  return 0;
}
