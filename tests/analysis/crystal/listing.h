#pragma once

#include <string>

#include "support/command_lines.h"
#include "support/environment.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {

// A program of tests/programs/ that has said "ready".
class CrystalProcess : public Process {
 public:
  explicit CrystalProcess(const std::string& name, const Words& arguments = {},
                          const Words& flags = {})
      : Process(Words{crystal_program(name, flags)} + arguments), source_(crystal_source(name)) {
    for (std::string line = read_line(); line != "ready"; line = read_line()) said_.push_back(line);
  }

  Json fibers() const { return biopsy_json({"fibers", "-p", pid_text()}); }
  int line(const std::string& marker) const { return line_of(source_, marker); }
  const std::string& source() const { return source_; }

  // The rest of each line before "ready" that starts with `prefix`.
  Words said(const std::string& prefix) const {
    Words found;
    for (const std::string& each : said_) {
      if (each.starts_with(prefix)) found.push_back(each.substr(prefix.size()));
    }
    return found;
  }

 private:
  std::string source_;
  Words said_;
};

// The lines of a fiber's frames in user code, innermost first.
inline std::vector<int64_t> user_lines(const Json& fiber) {
  std::vector<int64_t> lines;
  for (const Json& frame : fiber["stack"].items()) {
    if (frame["user"].flag()) lines.push_back(frame["line"].integer());
  }
  return lines;
}

}  // namespace biopsy::test
