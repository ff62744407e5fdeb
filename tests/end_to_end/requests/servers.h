#pragma once

#include <doctest/doctest.h>

#include <filesystem>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

// The programs plant this in a query, a header, a job's arguments and SQL.
inline const std::string kSecret = "hunter2";

// With the gems of Debian 12, and of Debian 13.
inline Words rubies_with_gems() {
  Words found{"/usr/bin/ruby"};
  if (const auto newer = installed("rails-debian-13/bin/ruby")) found.push_back(*newer);
  return found;
}

// A server, as the commands see it.
struct Served {
  virtual ~Served() = default;
  virtual Words selection() const = 0;

  Outcome run(const Words& command) const {
    return biopsy(command + selection() + Words{"--max-pause", "10s"});
  }
  Json ask(const Words& command) const {
    return biopsy_json(command + selection() + Words{"--max-pause", "10s"});
  }

  // The first answer of `requests` for which `holds`.
  Json await(const std::function<bool(const Json&)>& holds) const {
    Json answer;
    wait_until("the requests are in place", [&] { return holds(answer = ask({"requests"})); });
    return answer;
  }
};

inline size_t count_doing(const Json& answer, const std::string& part) {
  size_t count = 0;
  for (const Json& request : answer["requests"].items())
    count += contains(request["doing"].text(), part) ? 1 : 0;
  return count;
}

struct Shoppers : Process {
  Shoppers() : Process({"/usr/bin/ruby", source_path("tests/programs/shoppers.rb")}) {}

  // It returns once the line is sent.
  void get(const std::string& how, const std::string& port, const std::string& path) {
    send(how + " " + port + " " + path + "\n");
    wait_for("asked");
  }

  std::string upstream = wait_for("port ");
};

}  // namespace biopsy::test
