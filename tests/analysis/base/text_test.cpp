#include "base/text.h"

#include <doctest/doctest.h>

#include "base/duration.h"
#include "base/numbers.h"
#include "support/environment.h"

namespace biopsy {
namespace {

using namespace std::chrono_literals;

TEST_CASE("printable text keeps every script, and nothing that steers a terminal") {
  CHECK(printable("größe 注文 🙂") == "größe 注文 🙂");
  CHECK(printable("a\x1b[2J\n\x7f") == "a\\x1b[2J\\n\\x7f");
  CHECK(printable("\xc2\x9b") == "\\u009b");
  CHECK(printable("\xe2\x80\xa8") == "\\u2028");
  CHECK(printable("\xff \xc0\xaf \xed\xa0\x80 \xe6\xb3") ==
        R"(\xff \xc0\xaf \xed\xa0\x80 \xe6\xb3)");
}

TEST_CASE("text is measured and cut by characters, not bytes") {
  CHECK(display_width("aö注") == 4);
  CHECK(shorten("größe", 5) == "größe");
  CHECK(shorten("größer", 5) == "größ…");
}

TEST_CASE("sizes and times are read as people type them") {
  CHECK(parse_bytes("4096") == 4096U);
  CHECK(parse_bytes("1.5M") == 1'572'864U);
  CHECK(parse_bytes("2 GiB") == 2'147'483'648U);
  for (const char* wrong : {"", "k", "-1", "1x", "nan", "99999999999T"}) CHECK(!parse_bytes(wrong));
  CHECK(parse_duration("10") == Duration(10s));
  CHECK(parse_duration("500ms") == Duration(500ms));
  CHECK(parse_duration("1.5m") == Duration(90s));
  for (const char* wrong : {"", "ms", "-1s", "1y", "inf"}) CHECK(!parse_duration(wrong));
}

TEST_CASE("figures are written for reading") {
  CHECK(format_count(1'234'567) == "1,234,567");
  CHECK(format_count(1, "object") == "1 object");
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1024 * 1024 - 1) == "1.0 MiB");
  CHECK(format_duration(1500us) == "1.5 ms");
  CHECK(format_duration(130s) == "2m 10s");
}

}  // namespace
}  // namespace biopsy
