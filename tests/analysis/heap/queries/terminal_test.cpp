#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "fixtures.h"
#include "support/front_ends.h"
#include "support/terminal.h"

namespace biopsy::test {
namespace {

// A dump that never ends, and one that does.
struct Dumps {
  Dumps() {
    REQUIRE(mkfifo(endless.c_str(), 0600) == 0);
    writer = Descriptor(open(endless.c_str(), O_RDWR | O_CLOEXEC));
    REQUIRE(write_all(writer.number(), read_file(whole)));
  }

  Scratch scratch;
  std::string endless = scratch.path("fifo");
  std::string whole =
      scratch.write("heap.json", root_line("vm", R"("0x10")") + object_line("0x10", ""));
  Descriptor writer;
};

TEST_CASE("a long read shows progress on a terminal, and Ctrl-C cancels it") {
  const Dumps dumps;
  Terminal shell({build_path("biopsy"), "heap", "summary", dumps.endless});
  shell.expect("reading ");
  shell.type("\x03");
  shell.expect("biopsy: cancelled.");
}

TEST_CASE("a pipe gets no progress") {
  const Dumps dumps;
  // It gives up well after a terminal would have had its first bar.
  const Outcome outcome = biopsy({"heap", "summary", dumps.endless, "--timeout", "600ms"});
  CHECK(outcome.err.starts_with("biopsy: gave up"));
  CHECK(outcome.out.empty());
}

TEST_CASE("a debugger is usable after Ctrl-C") {
  for (const Front front : kDebuggers) {
    CAPTURE(name_of(front));
    const Dumps dumps;
    const std::string prompt = "(" + name_of(front) + ")";
    Terminal debugger(debugger_words(front));
    debugger.expect(prompt);
    debugger.type("heap summary " + dumps.endless + "\n");
    debugger.expect("reading ");
    debugger.type("\x03");
    debugger.expect("biopsy: cancelled.");
    debugger.expect(prompt);
    debugger.type("heap path " + dumps.whole + " 0x10\n");
    debugger.expect("Root: vm");
  }
}

TEST_CASE("explore edits lines, remembers them, and outlives Ctrl-C") {
  const Dumps dumps;
  Terminal explore({build_path("biopsy"), "heap", "explore", dumps.whole});
  const auto ask = [&](const std::string& keys, const std::string& answer) {
    explore.expect("heap> ");
    explore.type(keys);
    explore.expect(answer);
  };
  ask("ath 0x10\x01p\n", "Root: vm");  // Ctrl-A goes to the start
  ask("\x1b[A\n", "Root: vm");         // the up arrow
  ask("half a line", "half a line");
  explore.type("\x03");
  ask("summary " + dumps.endless + "\n", "reading ");
  explore.type("\x03");
  explore.expect("biopsy: cancelled.");
  ask("0x10\n", "Root: vm");
}

}  // namespace
}  // namespace biopsy::test
