#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <list>
#include <span>

#include "support/environment.h"
#include "support/process.h"
#include "support/programs/crystal_programs.h"
#include "support/rounds.h"

namespace biopsy::test {

// A program of tests/programs/scenes, and what is wrong with it: nothing, for an empty `fault`.
struct Scene {
  Words program;
  std::string fault;
};

inline Words plain(const std::string& file, const std::string& scene,
                   const std::string& ruby = "/usr/bin/ruby") {
  return {ruby, source_path("tests/programs/scenes/" + file + ".rb"), scene};
}

inline Words on(const std::string& framework, const std::string& scene) {
  if (framework == "crystal") return {crystal_program("scenes"), scene};
  return plain("frameworks", framework) + Words{scene};
}

inline bool has_frameworks() {
  const char* gems = "gem 'puma'; gem 'sidekiq'; gem 'activesupport'; gem 'async'";
  if (run({"/usr/bin/ruby", "-e", gems}).exit_code == 0) return true;
  skip("a framework is missing; scripts/install-packages test installs them");
  return false;
}

// The commands mostly wait, so they run side by side.
inline void check_once(std::span<const Scene> scenes, const Words& command,
                       const std::function<std::string(const Json&)>& fault_in) {
  std::list<Scratch> folders;
  std::list<Process> targets;
  std::list<Process> commands;
  for (const Scene& scene : scenes) {
    targets.emplace_back(scene.program + Words{folders.emplace_back().path()});
  }
  for (Process& target : targets) target.wait_for("ready");
  for (const Process& target : targets) {
    commands.emplace_back(Words{build_path("biopsy")} + command +
                          Words{"-p", target.pid_text(), "--json", "--max-pause", "10s"});
  }
  for (const Scene& scene : scenes) {
    const Outcome outcome = commands.front().finish();
    commands.pop_front();
    std::string name;
    for (const std::string& word : scene.program) name += word + " ";
    INFO(name, "\n", outcome.out.substr(0, 6000), outcome.err);
    REQUIRE(outcome.exit_code == 0);
    CHECK(fault_in(Json::parse(outcome.out)) == scene.fault);
  }
}

// The shortest form has every third scene. The long form has more rounds, and as many again beside
// four busy loops.
inline void check_scenes(std::vector<Scene> scenes, const Words& command,
                         const std::function<std::string(const Json&)>& fault_in,
                         int loaded_rounds = rounds("BIOPSY_SOAK_SCENES", 0)) {
  constexpr size_t kSideBySide = 9;
  if (tests_only_the_ends() && scenes.size() > kSideBySide) {
    std::erase_if(scenes, [at = 0](const Scene&) mutable { return at++ % 3 != 0; });
  }
  std::list<Process> loops;
  for (const int count : {std::max(loaded_rounds, 1), loaded_rounds}) {
    INFO("beside ", loops.size(), " busy loops");
    for (int round = 0; round < count; ++round) {
      for (size_t at = 0; at < scenes.size(); at += kSideBySide) {
        check_once(std::span(scenes).subspan(at, std::min(kSideBySide, scenes.size() - at)),
                   command, fault_in);
      }
    }
    while (loaded_rounds > 0 && loops.size() < 4)
      loops.emplace_back(Words{"sh", "-c", "while :; do :; done"});
  }
}

}  // namespace biopsy::test
