#pragma once

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "support/environment.h"
#include "support/front_ends.h"

namespace biopsy::test {

// tests/programs/counted.rb
class Counted : public Process {
 public:
  explicit Counted(const Words& ruby = {"/usr/bin/ruby"})
      : Process(ruby + Words{"-w", source_path("tests/programs/counted.rb")}) {
    wait_for("ready");
  }

  std::string evaluate(const std::string& code) {
    send(code + "\n");
    return wait_for("=> ");
  }

  Words profile(const Words& more) const {
    return Words{build_path("biopsy"), "profile", "--exact", "-p",
                 pid_text(),           "--json",  "--count", "1000"} +
           more;
  }

  void check_ends_well() {
    CHECK(evaluate("GC.start; hooks") == "0");
    const Outcome outcome = finish();
    CHECK(outcome.exit_code == 0);
    CHECK(outcome.err == "");
  }
};

// Every Ruby, and some with YJIT too.
inline std::vector<Words> interpreters() {
  std::vector<Words> all;
  for (const Runtime& ruby : rubies()) {
    all.push_back({ruby.executable});
    if (ruby.version == "3.3" || ruby.version == "4.0") {
      all.push_back({ruby.executable, "--yjit", "--yjit-call-threshold=1"});
    }
  }
  return all;
}

}  // namespace biopsy::test
