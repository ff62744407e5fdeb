#include <doctest/doctest.h>

#include "listing.h"

namespace biopsy::test {
namespace {

int count_whole_stacks(const Json& answer) {
  int count = 0;
  for (const Json& fiber : answer["fibers"].items()) {
    const bool parked = !fiber["name"].is_null() && fiber["name"].text().starts_with("parked");
    if (parked && fiber["error"].is_null() && user_lines(fiber).size() == 1) ++count;
  }
  return count;
}

TEST_CASE("a damaged list ends in a message, and what lies beyond is still listed") {
  for (const std::string how : {"cycle", "wild", "foreign", "cut"}) {
    CAPTURE(how);
    const Json answer = CrystalProcess("damaged", {how}).fibers();
    CHECK(count_whole_stacks(answer) == 5);
    CHECK_CONTAINS(answer["notes"][0].text(),
                   "damaged after " + answer["fibers"].where("name", "parked 3")["id"].text());
  }
}

TEST_CASE("a list in the middle of a push or a delete is not called damaged") {
  for (const auto& [how, count] : {std::pair("half-push", 5), {"half-delete", 4}}) {
    const Json answer = CrystalProcess("damaged", {how}).fibers();
    CHECK(count_whole_stacks(answer) == count);
    CHECK(answer["notes"].items().empty());
  }
}

TEST_CASE("an unreadable fiber carries its own error") {
  for (const auto& [how, error] : {std::pair("pointer", "outside its stack"),
                                   {"return", "points at no code"},
                                   {"unmap", "cannot be read"}}) {
    const Json answer = CrystalProcess("damaged", {how}).fibers();
    CHECK(count_whole_stacks(answer) == 4);
    CHECK_CONTAINS(answer["fibers"].where("name", "parked 3")["error"].text(), error);
  }
}

}  // namespace
}  // namespace biopsy::test
