#include "base/io/output_file.h"

#include <doctest/doctest.h>

#include "base/error.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

using IfExists = OutputFile::IfExists;

TEST_CASE("a file is invisible until it is committed") {
  const Scratch scratch;
  OutputFile(scratch.path("dropped"), IfExists::kRefuse).write("text");
  OutputFile file(scratch.path("kept"), IfExists::kRefuse);
  const std::string large(200'000, 'b');
  file.write("a");
  file.write(large);
  file.write("c");
  CHECK(!read_whole_file(file.path()));
  file.commit();
  CHECK(read_file(file.path()) == "a" + large + "c");
  CHECK(scratch.names() == std::vector<std::string>{"kept"});
}

TEST_CASE("a file that appears meanwhile is replaced only on request") {
  const Scratch scratch;
  OutputFile polite(scratch.path("file"), IfExists::kRefuse);
  OutputFile forced(scratch.path("file"), IfExists::kReplace);
  forced.write("ours");
  scratch.write("file", "theirs");
  CHECK_THROWS_AS(polite.commit(), Error);
  CHECK(read_file(scratch.path("file")) == "theirs");
  forced.commit();
  CHECK(read_file(scratch.path("file")) == "ours");
}

}  // namespace
}  // namespace biopsy::test
