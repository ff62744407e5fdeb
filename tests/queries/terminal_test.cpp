#include <doctest/doctest.h>
#include <fcntl.h>
#include <pty.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "fixtures.h"
#include "support/front_ends.h"

namespace biopsy::test {
namespace {

// A program on a terminal of its own.
class Terminal {
 public:
  explicit Terminal(Words words) {
    words.insert(words.begin(), {"env", "-u", "NO_COLOR", "TERM=xterm"});
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    int master = -1;
    const winsize size{.ws_row = 500, .ws_col = 200};
    pid_ = forkpty(&master, nullptr, nullptr, &size);
    if (pid_ == 0) _exit(execvp("env", arguments.data()));
    REQUIRE(pid_ > 0);
    master_ = Descriptor(master);
    fcntl(master, F_SETFL, O_NONBLOCK);
  }
  Terminal(const Terminal&) = delete;
  ~Terminal() {
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void type(const std::string& keys) { REQUIRE(write_all(master_.number(), keys)); }

  // Skips the output up to and including `text`.
  void expect(const std::string& text) {
    wait_until(text, [&] {
      std::array<char, 4096> bytes{};
      const ssize_t count = read(master_.number(), bytes.data(), bytes.size());
      if (count > 0) unread_.append(bytes.data(), count);
      return contains(unread_, text);
    });
    unread_.erase(0, unread_.find(text) + text.size());
  }

 private:
  int pid_ = 0;
  Descriptor master_;
  std::string unread_;
};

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
