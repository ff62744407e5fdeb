#include <doctest/doctest.h>

#include <random>

#include "report/render/markdown.h"
#include "report/render/plain_text.h"
#include "support/environment.h"
#include "support/json.h"

namespace biopsy::test {
namespace {

const Document kDocument{Heading{"Types"}, Table{{{"bytes", Column::Align::kRight}, {"type"}},
                                                 {{"40", Cell("注文", Style::kStrong)},
                                                  {"123456", "<b>a|*b*</b>\x1b[2J"}}}};

TEST_CASE("text lines columns up, and colours only on request") {
  StringSink plain;
  write_text(kDocument, Colour::kOff, plain);
  CHECK(plain.text() ==
        "Types\n"
        "   bytes  type\n"
        "      40  注文\n"
        "  123456  <b>a|*b*</b>\\x1b[2J\n");
  StringSink coloured;
  write_text(kDocument, Colour::kOn, coloured);
  CHECK_CONTAINS(coloured.text(), "\x1b[1m注文\x1b[0m");
  CHECK(!contains(coloured.text(), "\x1b[2J"));
}

TEST_CASE("Markdown keeps markup in a cell as text") {
  StringSink out;
  write_markdown(kDocument, out);
  CHECK(out.text() ==
        "## Types\n\n"
        "| bytes | type |\n|--:|---|\n"
        "| 40 | **注文** |\n"
        R"(| 123456 | &lt;b&gt;a\|\*b\*&lt;/b&gt;\\x1b\[2J |)"
        "\n");
}

TEST_CASE("any bytes make valid JSON, and valid text comes back unchanged") {
  const std::string valid = "a\"\\/\n\x01</script>ö注🙂\xe2\x80\xa8";
  CHECK(Json::parse(json_quoted(valid)).text() == valid);
  CHECK(!contains(json_quoted(valid), "<"));
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 12, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    CHECK_NOTHROW(Json::parse(json_quoted(bytes)));
  }
}

}  // namespace
}  // namespace biopsy::test
