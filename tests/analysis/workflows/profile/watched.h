#pragma once

#include <chrono>
#include <csignal>
#include <stdexcept>

#include "support/command_lines.h"

namespace biopsy::test {

inline Words phases(const std::string& method) {
  return {"ruby", source_path("tests/programs/phases.rb"), method};
}

// A run of `profile --top`, whose tables say when a function has been sampled.
class Watched {
 public:
  explicit Watched(const Words& arguments, const Words& prefix = {})
      : biopsy_(prefix +
                Words{"sh", "-c", "exec \"$@\" 2>&1", "sh", build_path("biopsy"), "profile",
                      "--top", "--rate", "500", "--by", "process", "-o",
                      scratch_.path("profile.json")} +
                arguments) {}

  Process& process() { return biopsy_; }

  void await(const std::string& text) {
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
    while (!contains(biopsy_.read_line(), text)) {
      if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error("no " + text);
    }
  }

  Json result() {
    const Outcome outcome = biopsy_.finish();
    REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.out);
    return Json::parse(read_file(scratch_.path("profile.json")));
  }

  Json interrupt() {
    kill(biopsy_.pid(), SIGINT);
    return result();
  }

 private:
  Scratch scratch_;
  Process biopsy_;
};

// In a whole profile, or in one of its groups.
inline bool has_function(const Json& profile, const std::string& name) {
  for (const Json& function : profile["functions"].items()) {
    if (!function["function"].is_null() && function["function"].text().ends_with(name)) return true;
  }
  return false;
}

inline const Json& group_of(const Json& profile, const std::string& pid) {
  for (const Json& group : profile["groups"].items()) {
    if (group["name"].text().starts_with(pid + " ")) return group;
  }
  throw std::runtime_error("no samples of process " + pid);
}

}  // namespace biopsy::test
