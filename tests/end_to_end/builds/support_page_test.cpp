#include <set>

#include "base/text.h"
#include "commands.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

using Names = std::set<std::string>;

// What stands between backticks in a row of the table.
Names listed_under(const std::string& heading) {
  const std::string page = read_file(source_path("docs/support.md"));
  const size_t start = page.find("\n| " + heading + " | `") + 1;
  const std::string row = page.substr(start, page.find('\n', start) - start);
  const auto parts = split(row, '`');
  Names names;
  for (size_t index = 1; index < parts.size(); index += 2) names.emplace(parts[index]);
  return names;
}

std::string major_version_of(const std::string& program, const std::string& script) {
  return std::string(trim(output_of({"sh", "-c", script, program})));
}

TEST_CASE("the support page lists the very builds that the whole matrix runs") {
  if (tests_only_the_ends()) return;
  Names found;
  for (const Runtime& ruby : rubies()) {
    const std::string series = output_of({ruby.executable, "-e", "print RUBY_VERSION[0, 3]"});
    CHECK((ruby.version == "debian" ? "3.1" : ruby.version.substr(0, 3)) == series);
    const char* more = std::getenv("BIOPSY_MORE_RUBIES");
    if (more == nullptr || !contains(more, ruby.executable)) found.insert(ruby.version);
  }
  CHECK(listed_under("Ruby") == found);

  Names versions;
  Names kinds;
  for (const CrystalBuild& build : crystal_builds()) {
    versions.insert(build.version);
    kinds.insert(build.kind);
  }
  CHECK(listed_under("Crystal") == versions);
  CHECK(listed_under("Crystal's kinds of build") == kinds);

  Words debuggers{"gdb", "lldb-19"};
  for (const std::string& name : kOtherDebuggers) debuggers.push_back(installed(name).value_or(""));
  found.clear();
  for (const std::string& program : debuggers) {
    const std::string script =
        R"("$0" --version | grep -oE '[0-9]+\.[0-9]' | head -1 | cut -d. -f1)";
    found.insert((contains(program, "gdb") ? "gdb-" : "lldb-") + major_version_of(program, script));
  }
  CHECK(listed_under("debuggers") == found);
}

}  // namespace
}  // namespace biopsy::test
