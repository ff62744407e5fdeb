#pragma once

#include <doctest/doctest.h>

#include <map>

#include "support/command_lines.h"

namespace biopsy::test {

// Besides the system's gdb and lldb-19, as scripts/get-runtimes installs them.
inline const Words kOtherDebuggers{"gdb-12/bin/gdb", "gdb-18/bin/gdb",
                                   "lldb-16/usr/lib/llvm-16/bin/lldb", "lldb-21/bin/lldb"};

// tests/programs/waits.rb or waits.cr, once its fibers wait.
struct Waiting : Process {
  explicit Waiting(const Words& words) : Process(words), pipe(wait_for("ready ")) {}

  Json ask(const Words& command) const {
    return biopsy_json(command + Words{"-p", pid_text(), "--max-pause", "10s"});
  }

  std::string pipe;
};

inline Words waits_rb(const std::string& mode = "still") {
  return {"--disable-gems", source_path("tests/programs/waits.rb"), mode};
}

inline std::string text_or(const Json& value, const std::string& otherwise = "") {
  return value.is_null() ? otherwise : value.text();
}

// "mutex deadlock", "sleep 16m 39s left"
inline std::string wait_in_words(const Json& fiber) {
  const Json& wait = fiber["waits_on"];
  if (wait.is_null()) return text_or(fiber["state"]);
  return wait["kind"].text() + " " + text_or(fiber["stuck"], text_or(wait["detail"]));
}

inline void check_waits(const Json& listing, const std::map<std::string, std::string>& starts) {
  for (const auto& [name, start] : starts) {
    const Json& fiber = listing["fibers"].where("name", name);
    INFO(name, ": ", wait_in_words(fiber), "; ", text_or(fiber["error"]));
    CHECK(wait_in_words(fiber).starts_with(start));
    CHECK(fiber["error"].is_null());
  }
  for (const Json& note : listing["notes"].items()) FAIL_CHECK(note.text());
}

inline void check_ruby_waits(const Json& listing, const Waiting& program) {
  check_waits(listing, {{"left", "mutex deadlock"},
                        {"right", "mutex deadlock"},
                        {"popper", "queue pop, 0 items"},
                        {"pusher", "queue push, 2 of 2 items"},
                        {"waiter", "condition"},
                        {"sleeper", "sleep"},
                        {"reader", "io fd " + program.pipe + ","},
                        {"selector", "select fd " + program.pipe + ","},
                        {"resumer", "resume has resumed"},
                        {"joiner", "join"}});
  const Json& stack = listing["fibers"].where("name", "left")["stack"];
  CHECK(stack.where("function", "block in Shop::Till.open")["line"].integer() ==
        line_of(waits_rb()[1], "second.synchronize"));
}

// Of the profile of waits.rb when it is busy.
inline void check_counter_is_first(const Json& profile) {
  CHECK(profile["functions"][0]["function"].text() == "Shop::Till#count");
}

}  // namespace biopsy::test
