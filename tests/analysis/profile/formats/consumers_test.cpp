#include <doctest/doctest.h>
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>

#include "base/text.h"
#include "recordings.h"
#include "support/browser.h"

namespace biopsy::test {
namespace {

// With one space for each run of them, so that the width of a column does not matter.
std::string table_from(const Words& words) {
  const Outcome outcome = run(words);
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  CHECK_MESSAGE(!contains(outcome.err, "WARNING"), outcome.err);
  const std::vector<std::string_view> pieces = split(outcome.out, ' ');
  return join({pieces.begin(), pieces.end()}, " ");
}

}  // namespace

TEST_CASE("go tool pprof shows our samples, their time and their labels") {
  const Scratch scratch;
  const std::string file = scratch.write("a.pb.gz", written(shop(), Format::kPprof));
  CHECK_CONTAINS(table_from({"go", "tool", "pprof", "-top", file}),
                 "45 45.00% 45.00% 80 80.00% Orders#create");
  const std::string jobs = table_from(
      {"go", "tool", "pprof", "-top", "-sample_index=wall", "-tagfocus=thread=jobs", file});
  CHECK_CONTAINS(jobs, "200ms 20.00% 20.00% 200ms 20.00% View.render");
}

TEST_CASE("callgrind_annotate shows our costs and calls") {
  const Scratch scratch;
  const std::string file = scratch.write("shop", written(shop(), Format::kCallgrind));
  const std::string self = table_from({"callgrind_annotate", "--auto=no", file});
  CHECK_CONTAINS(self, "100 (100.0%) PROGRAM TOTALS");
  CHECK_CONTAINS(self, "45 (45.00%) /app/my orders.rb:Orders#create");
  CHECK_CONTAINS(table_from({"callgrind_annotate", "--auto=no", "--inclusive=yes", file}),
                 "35 (35.00%) /gems/view-1.0/lib/view.rb:View.render");
  const std::string exact = scratch.write("exact", written(exact_shop(), Format::kCallgrind));
  CHECK_CONTAINS(table_from({"callgrind_annotate", "--auto=no", "--tree=calling", exact}),
                 "Array#sort (12x)");
}

TEST_CASE("speedscope opens our file and our folded stacks") {
  const char* runtimes = std::getenv("BIOPSY_RUNTIMES");
  const std::string page =
      fmt::format("{}/speedscope/node_modules/speedscope/dist/release/index.html",
                  runtimes != nullptr ? runtimes : "/opt/biopsy-runtimes");
  if (!std::filesystem::exists(page)) return skip("speedscope is not installed");

  // This is how its own command hands it a file.
  const Scratch scratch;
  Browser browser(fmt::format("file://{}#view=sandwich&localProfilePath={}", page,
                              scratch.write("nothing.js", "")));
  wait_until("speedscope has started",
             [&] { return browser.evaluate("'speedscope' in window").flag(); });
  const auto row_of_create = [&](const std::string& name, Format format) {
    const std::string encoded = run({"base64", "-w0"}, written(shop(), format)).out;
    browser.evaluate(fmt::format("speedscope.loadFileFromBase64('{}', '{}'), true", name, encoded));
    const std::string row = R"([...document.querySelectorAll('tr')]
        .map(row => row.innerText.replace(/\s+/g, ' ')).find(text => text.includes('Orders#')) ?? '')";
    const std::string sign = format == Format::kFolded ? "orders.rb" : "create";
    wait_until("speedscope shows " + name,
               [&] { return contains(browser.evaluate(row).text(), sign); });
    return browser.evaluate(row).text();
  };
  // Total and self, of the busier thread and then of both.
  CHECK_CONTAINS(row_of_create("a.speedscope.json", Format::kSpeedscope), "70 (100%) 35 (50%)");
  CHECK_CONTAINS(row_of_create("a.folded", Format::kFolded), "80 (80%) 45 (45%)");
}

}  // namespace biopsy::test
