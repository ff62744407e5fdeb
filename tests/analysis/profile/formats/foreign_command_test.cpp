#include <doctest/doctest.h>

#include "foreign_files.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

Json function_reported(const ForeignFiles& files, const std::string& name,
                       const std::string& function) {
  const Json report = biopsy_json({"profile", "report", files.folder.path(name)});
  return report["functions"].where("function", function);
}

TEST_CASE("profile report reads each tool's file") {
  for (const char* name : {"custom-raw.dump", "custom-graph.dump", "custom-graph.json"}) {
    CHECK(function_reported(stackprof_files(), name, "Object#naïve")["total"].integer() == 9);
  }
  CHECK(function_reported(cprofile_files(), "c.prof", "fibonacci")["file"].text() ==
        cprofile_files().script);
  CHECK(function_reported(cpuprofile_files(), "node.cpuprofile", "spin")["file"].text() ==
        cpuprofile_files().script);
}

}  // namespace
}  // namespace biopsy::test
