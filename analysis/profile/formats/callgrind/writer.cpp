#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "profile/formats/units.h"
#include "profile/formats/writers.h"

namespace biopsy {
namespace {

// Each name is numbered, which also keeps one that starts with a bracket from being misread.
class NumberedNames {
 public:
  std::string refer(std::string_view untrusted) {
    const std::string name = trim(untrusted).empty() ? "???" : printable(untrusted);
    const auto [entry, is_new] = ids_.try_emplace(name, ids_.size() + 1);
    return fmt::format("({}){}", entry->second, is_new ? " " + name : "");
  }

 private:
  std::map<std::string, size_t> ids_;
};

std::string event_of(const Measure& measure) {
  if (measure.unit == kTime.unit) return "Nanoseconds";
  if (measure.unit == "bytes") return "Bytes";
  if (counts_samples(measure)) return "Samples";
  std::string name = printable(measure.name);
  std::ranges::replace(name, ' ', '_');
  return name;
}

void write_header(const Recording& recording, const CallGraph& graph, Sink& out) {
  out.write(fmt::format("# callgrind format\nversion: 1\ncreator: biopsy (profile {})\ncmd: {}\n",
                        kProfileFileVersion, printable(recording.source)));
  if (!recording.mode.empty()) out.write(fmt::format("desc: Mode: {}\n", recording.mode));
  if (recording.period) out.write(fmt::format("desc: Period: {} ns\n", recording.period->count()));
  if (recording.profile.duration > Duration()) {
    out.write(fmt::format("desc: Duration: {} ns\n", recording.profile.duration.count()));
  }
  if (std::ranges::none_of(graph.functions,
                           [](const auto& each) { return each.calls.has_value(); })) {
    out.write("desc: Calls: not counted, so each is given as 1\n");
  }
  out.write(
      fmt::format("positions: line\nevents: {}\n", event_of(recording.profile.measures()[0])));
}

}  // namespace

void write_callgrind(const Recording& recording, Sink& out) {
  const CallGraph graph = call_graph_of(recording);
  write_header(recording, graph, out);
  std::vector<std::vector<const CallGraph::Call*>> calls(graph.functions.size());
  for (const CallGraph::Call& call : graph.calls) calls[call.caller].push_back(&call);

  NumberedNames files;
  NumberedNames names;
  uint64_t totals = 0;
  for (size_t index = 0; index < graph.functions.size(); ++index) {
    const auto& [frame, self, total, count] = graph.functions[index];
    out.write(
        fmt::format("\nfl={}\nfn={}\n", files.refer(frame.file), names.refer(name_of(frame))));
    // Neither follows from the calls where there is a cycle, or no caller.
    out.write(fmt::format("# total {}{}\n", rounded(total),
                          count ? fmt::format(" calls {}", rounded(*count)) : ""));
    out.write(fmt::format("{} {}\n", frame.line, rounded(self)));
    totals += rounded(self);
    for (const CallGraph::Call* call : calls[index]) {
      const Frame& callee = graph.functions[call->callee].frame;
      // After "calls=0", callgrind_annotate takes the cost for the caller's own.
      out.write(fmt::format("cfl={}\ncfn={}\ncalls={} {}\n{} {}\n", files.refer(callee.file),
                            names.refer(name_of(callee)),
                            std::max<uint64_t>(rounded(call->calls.value_or(1)), 1), callee.line,
                            frame.line, rounded(call->total)));
    }
  }
  out.write(fmt::format("\ntotals: {}\n", totals));
}

}  // namespace biopsy
