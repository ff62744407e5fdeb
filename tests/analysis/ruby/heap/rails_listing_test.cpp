#include "listing.h"

namespace biopsy::test {
namespace {

TEST_CASE("a booted Rails application is listed as Ruby dumps it, and nearly so from a core") {
  for (const auto& ruby :
       {std::optional<std::string>("/usr/bin/ruby"), installed("rails-debian-13/bin/ruby")}) {
    if (!ruby) continue;
    INFO(*ruby);
    const Scratch folder;
    Process program({*ruby, source_path("tests/programs/booted.rb"), folder.path(), "0", "1"});
    program.wait_for("ready");
    compare_in_one_copy(program);
    compare_with_a_core(program);
  }
}

}  // namespace
}  // namespace biopsy::test
