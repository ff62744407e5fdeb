#pragma once

#include <doctest/doctest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "support/command_lines.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {

inline Words ruby_program(const std::string& name) {
  return {"/usr/bin/ruby", source_path("tests/programs/" + name + ".rb")};
}

inline const Words kAsNobody{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"};

// A folder that any user can use, with biopsy and holder.rb in it.
struct PublicScratch : Scratch {
  PublicScratch() {
    chmod(path().c_str(), 0777);
    run({"cp", build_path("biopsy"), source_path("tests/programs/holder.rb"), path()});
  }
};

inline void check_summary_of_holder(const Outcome& outcome) {
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out, outcome.err);
  check_holdings(Json::parse(outcome.out));
}

inline Words summary_of(int pid) {
  return {"heap", "summary", "--json", "-q", "-p", std::to_string(pid)};
}

}  // namespace biopsy::test
