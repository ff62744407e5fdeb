#include "listing.h"

namespace biopsy::test {
namespace {

TEST_CASE("a random graph is listed as Ruby dumps it, and nearly so from a core") {
  int seed = 0;
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    Process program(
        {ruby.executable, source_path("tests/programs/tangle.rb"), std::to_string(++seed)});
    program.wait_for("ready");
    compare_in_one_copy(program);
    compare_with_a_core(program);
  }
}

}  // namespace
}  // namespace biopsy::test
