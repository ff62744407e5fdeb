#pragma once

#include <doctest/doctest.h>

#include <string>

#include "support/programs/untraced_ruby.h"

namespace biopsy::test {

// Gives all that the command printed.
inline std::string flip(const UntracedRuby& target, const Words& words) {
  const Outcome outcome = target.tracing(words);
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  return outcome.out + outcome.err;
}

inline bool status_is_on(const std::string& pid) {
  const Json status = biopsy_json({"tracing", "status", "-p", pid});
  REQUIRE(status["available"].flag());
  return !status["sections"].items().empty() && status["sections"][0].text() == "alloc";
}

inline void check_clean_exit(UntracedRuby& target) {
  const Outcome outcome = target.finish();
  CHECK(outcome.exit_code == 0);
  CHECK(outcome.err == "");
}

}  // namespace biopsy::test
