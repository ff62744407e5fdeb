#pragma once

#include <csignal>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

// `heap track` on a program that is told what to allocate while it records.
inline Json track_while(Process& program, const std::string& order, const Words& flags) {
  const Scratch scratch;
  Words words{"sh", "-c", "exec \"$@\" 2>&1", "sh", build_path("biopsy"), "heap", "track"};
  words.insert(words.end(), {"-p", program.pid_text(), "-o", scratch.path("track.json")});
  words.insert(words.end(), flags.begin(), flags.end());
  Process tool(words);
  tool.wait_for("Recording");
  program.send(order + "\n");
  program.wait_for("done");
  kill(tool.pid(), SIGINT);
  const Outcome outcome = tool.finish();
  if (outcome.exit_code != 0) throw std::runtime_error("heap track failed: " + outcome.out);
  return Json::parse(read_file(scratch.path("track.json")));
}

struct Charged {
  int64_t allocations = 0;
  int64_t bytes = 0;
  int64_t live_allocations = 0;
  int64_t live_bytes = 0;
  std::string function;
};

// The sum of the sites whose first frame in `source` is on the line with `marker`.
inline Charged charged_to(const Json& answer, const std::string& source,
                          const std::string& marker) {
  const int line = line_of(source, marker);
  Charged sum;
  for (const Json& site : answer["sites"].items()) {
    for (const Json& frame : site["stack"].items()) {
      if (frame["file"].is_null() || frame["file"].text() != source) continue;
      if (!frame["line"].is_null() && frame["line"].integer() == line) {
        sum.allocations += site["allocations"].integer();
        sum.bytes += site["bytes"].integer();
        sum.live_allocations += site["live_allocations"].integer();
        sum.live_bytes += site["live_bytes"].integer();
        sum.function = frame["function"].text();
      }
      break;
    }
  }
  return sum;
}

}  // namespace biopsy::test
