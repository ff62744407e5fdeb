#include <doctest/doctest.h>

#include "profile/queries/filter.h"
#include "report/profile/profile_diff_report.h"
#include "support/browser.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

using Origin = Frame::Origin;

const Frame kMain{.function = "<main>", .file = "/app/run.rb", .origin = Origin::kUser};
const Frame kCreate{.function = "Orders#create", .file = "/app/orders.rb", .origin = Origin::kUser};
const Frame kSort{.function = "Array#sort"};

// 100 samples: `in_gem` of them in a C function that a gem calls, 10 in the collector.
Recording shop(double in_gem, const std::string& release = "1.0") {
  const Frame render{.function = "Pdf#<render>",
                     .file = "/gems/pdf-" + release + "/lib/pdf.rb",
                     .origin = Origin::kDependency};
  Recording recording{.source = "the shop"};
  Profile& profile = recording.profile;
  const auto add = [&](const char* fiber, const std::vector<Frame>& stack, double amount) {
    std::vector<FrameId> frames;
    for (const Frame& frame : stack) frames.push_back(profile.intern(frame));
    profile.add_owned(profile.intern_owner({.fiber = fiber}), profile.stack_of(frames), amount);
  };
  add("web", {kSort, render, kCreate, kMain}, in_gem);
  add("web", {kCollectorFrame, kCreate, kMain}, 10);
  add("jobs", {kSort, kMain}, 90 - in_gem);
  return recording;
}

std::string rendered(const Report& report, Format format) {
  StringSink out;
  render(report, format, Colour::kOff, out);
  return out.text();
}

Json answer_to(const ProfileReport::View& view) {
  return Json::parse(rendered(ProfileReport(shop(60), view), Format::kJson));
}

TEST_CASE("a C function's time is its caller's package's") {
  const Json answer = answer_to({});
  CHECK(answer["samples"].integer() == 100);
  CHECK(answer["functions"][0]["function"].text() == "Array#sort");
  CHECK(answer["functions"][0]["self"].integer() == 90);
  CHECK(answer["packages"][0]["package"].text() == "pdf");
  CHECK(answer["packages"][0]["self"].integer() == 60);
  CHECK(answer["packages"].where("package", "application")["self"].integer() == 30);
  CHECK(answer["packages"].where("package", "application")["total"].integer() == 100);
  CHECK_CONTAINS(rendered(ProfileReport(shop(60), {}), Format::kText), "60.0%   60.0%  pdf\n");
}

TEST_CASE("a focus, leaving out the collector, a split, and one function's neighbours") {
  const Json focused = answer_to({.filter = {.focus = "create"}});
  CHECK(focused["samples"].integer() == 70);
  CHECK(focused["functions"].find("function", "<main>") == nullptr);
  CHECK(
      answer_to({.filter = {.focus = "create", .without_collector = true}})["samples"].integer() ==
      60);
  CHECK_CONTAINS(answer_to({.filter = {.focus = "Order#create"}})["notes"][0].text(),
                 "Similar: Orders#create");

  const Json groups = answer_to({.filter = {.split = ProfileFilter::Split::kFiber}})["groups"];
  CHECK(groups[0]["name"].text() == "fiber web");
  CHECK(groups[0]["total"].integer() == 70);
  CHECK(groups[1]["functions"][0]["self"].integer() == 30);

  const Json around = answer_to({.function = "sort"});
  CHECK(around["callers"][0]["function"].text() == "Pdf#<render>");
  CHECK(around["callers"][1]["total"].integer() == 30);
  CHECK(around["callees"].items().empty());
}

TEST_CASE("a diff follows a function into a gem's next release") {
  const ProfileDiffReport report(shop(20), shop(60, "2.0"), {}, Comparison::kShares);
  const Json answer = Json::parse(rendered(report, Format::kJson));
  CHECK(answer["packages"].where("package", "pdf")["self_change"].number() == doctest::Approx(40));
  const Json& render = answer["functions"].where("function", "Pdf#<render>");
  CHECK(render["before"]["total"].integer() == 20);
  CHECK(render["after"]["total"].integer() == 60);

  const std::string svg = rendered(report, Format::kSvg);
  CHECK_CONTAINS(svg, "Pdf#&lt;render&gt; (+40.0 points)");
  CHECK_CONTAINS(svg, "Array#sort (-40.0 points)");
}

TEST_CASE("the commands read, convert and compare files") {
  const Scratch scratch;
  const std::string before = scratch.write("a.folded", "main;fast 30\nmain;slow 10\n");
  const std::string after = scratch.write("b.folded", "main;fast 30\nmain;slow 90\n");
  const std::string pprof = scratch.path("b.pb.gz");
  REQUIRE(biopsy({"profile", "report", after, "-o", pprof}).exit_code == 0);

  const Json shares = biopsy_json({"profile", "diff", before, pprof})["functions"];
  CHECK(shares.where("function", "slow")["self_change"].number() == doctest::Approx(50));
  const Json amounts = biopsy_json({"profile", "diff", before, after, "--absolute"})["functions"];
  CHECK(amounts[0]["self_change"].number() == doctest::Approx(80));
  CHECK(amounts.where("function", "fast")["self_change"].number() == 0);
  CHECK(biopsy({"profile", "report", after, "--by", "colour"}).exit_code == 2);
}

TEST_CASE("a diff counts once the time in namesakes that call each other") {
  const Scratch scratch;
  const std::string file =
      scratch.write("a.folded", "load - /a/base.rb;load - /b/base.rb 10\nidle 30\n");
  const Json functions = biopsy_json({"profile", "diff", file, file})["functions"];
  CHECK(functions.where("function", "load")["after"]["total"].integer() == 10);
}

TEST_CASE("amounts compare if they are times at any rate, or counts of one thing at one rate") {
  const auto compare = [](const Measure& first, const Measure& second, int64_t second_period) {
    return diff_profiles({.profile = Profile({first}), .period = Duration(1000)},
                         {.profile = Profile({second}), .period = Duration(second_period)},
                         Comparison::kAmounts);
  };
  CHECK_NOTHROW(compare(kTime, kTime, 1001));
  CHECK_NOTHROW(compare(kSampleCount, kSampleCount, 1000));
  CHECK_THROWS(compare(kSampleCount, kSampleCount, 2000));
  CHECK_THROWS(compare(kSampleCount, kTime, 1000));
  CHECK_THROWS(compare(kSampleCount, {"instructions", "count"}, 1000));
}

TEST_CASE("a report does not pass guesses or bytes off as measured time") {
  const std::string calls = rendered(ProfileReport(shop(60), {}), Format::kCallgrind);
  CHECK_CONTAINS(biopsy({"profile", "report", "-"}, calls).out, "packages' shares are estimates");
  CHECK_CONTAINS(biopsy({"profile", "report", "-", "--format", "svg"},
                        "(biopsy 1: space in bytes) 0\ngrow 64\n")
                     .out,
                 "Width is space;");
}

TEST_CASE("in a browser, a flame graph has a legend and paths, wraps, and works by keyboard") {
  const Scratch scratch;
  Browser browser("file://" +
                  scratch.write("a.html", rendered(ProfileReport(shop(60), {}), Format::kHtml)));
  const auto text_of = [&](const std::string& selector) {
    return browser.evaluate("document.querySelector('" + selector + "').textContent").text();
  };
  CHECK_CONTAINS(text_of(".legend"), "pdf");

  browser.press("/");
  browser.press("Tab");
  for (int row = 0; row < 3; ++row) browser.press("ArrowDown");
  CHECK_CONTAINS(text_of(".status"), "/gems/pdf-1.0/lib/pdf.rb");
  browser.press("ArrowRight");
  CHECK(text_of(".status").starts_with("(garbage collection)"));
  browser.press("ArrowUp");
  browser.press("Enter");
  CHECK(browser.evaluate("document.activeElement.getAttribute('width')").text() == "100%");
  CHECK(text_of(".status").starts_with("Orders#create"));

  browser.evaluate(R"(document.body.style.width = '240px'; dispatchEvent(new Event('resize'));
      var place = (selector) => document.querySelector(selector).getBoundingClientRect();)");
  CHECK(browser.evaluate("place('.caption').height > 20 && place('.caption').width <= 240").flag());
  CHECK(browser.evaluate("place('.status').bottom <= place('.box rect').top").flag());
  CHECK(browser.errors().empty());
}

TEST_CASE("the flame graph of a diff says what it compares, with both values") {
  const auto picture = [](Comparison comparison) {
    return rendered(ProfileDiffReport(shop(20), shop(60), {}, comparison), Format::kSvg);
  };
  CHECK_CONTAINS(picture(Comparison::kShares), "compares shares");
  CHECK_CONTAINS(picture(Comparison::kShares), "(+40.0 points) from 20.0% to 60.0%");
  CHECK_CONTAINS(picture(Comparison::kAmounts), "compares amounts");
  CHECK_CONTAINS(picture(Comparison::kAmounts), "from 20 to 60");
}

TEST_CASE("in a browser, the inverted flame graph starts from where the time is spent") {
  const Scratch scratch;
  const ProfileReport report(shop(60), {.inverted = true});
  Browser browser("file://" + scratch.write("a.html", rendered(report, Format::kHtml)));
  CHECK(browser.evaluate("document.querySelectorAll('.box title')[1].textContent").text() ==
        "Array#sort: 90 samples, 90.00%");
  CHECK_CONTAINS(browser.evaluate("document.body.textContent").text(), "Pdf#<render> [pdf]");
}

}  // namespace
}  // namespace biopsy::test
