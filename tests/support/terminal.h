#pragma once

#include <doctest/doctest.h>
#include <fcntl.h>
#include <pty.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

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

}  // namespace biopsy::test
