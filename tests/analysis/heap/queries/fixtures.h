#pragma once

#include <string>

#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

// tests/programs/sought.rb, running, with the dump that it wrote.
struct Sought {
  Scratch scratch;
  std::string dump = scratch.path("heap.json");
  Process ruby{{"/usr/bin/ruby", source_path("tests/programs/sought.rb"), dump}};
  Json facts = Json::parse(ruby.read_line());
};

// `references` is the inside of a JSON array.
inline std::string root_line(const std::string& name, const std::string& references) {
  return R"({"type":"ROOT", "root":")" + name + R"(", "references":[)" + references + "]}\n";
}

inline std::string object_line(const std::string& address, const std::string& references) {
  return R"({"address":")" + address + R"(", "type":"OBJECT", "references":[)" + references +
         "], \"memsize\":40}\n";
}

}  // namespace biopsy::test
