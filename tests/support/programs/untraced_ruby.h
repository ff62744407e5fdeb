#pragma once

#include <string>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

// tests/programs/untraced.rb, running and ready.
class UntracedRuby : public Process {
 public:
  explicit UntracedRuby(const std::string& ruby = "/usr/bin/ruby")
      : Process({ruby, "-w", "--disable-gems", program()}) {
    wait_for("ready");
  }

  static std::string program() { return source_path("tests/programs/untraced.rb"); }

  // The result, as Ruby inspects it.
  std::string evaluate(const std::string& code) {
    send(code + "\n");
    return wait_for("=> ");
  }

  // By the program's own account.
  bool is_tracing() { return evaluate("tracing?") == "true"; }

  Outcome tracing(Words words) const {
    words.insert(words.begin(), "tracing");
    words.insert(words.end(), {"-p", pid_text()});
    return biopsy(words);
  }
};

}  // namespace biopsy::test
