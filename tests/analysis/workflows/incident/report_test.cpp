#include <doctest/doctest.h>

#include <cmath>
#include <string>

#include "support/browser.h"
#include "support/command_lines.h"
#include "support/front_ends.h"
#include "support/programs/crystal_programs.h"

namespace biopsy::test {
namespace {

const std::string kHostile = "<img src=x onerror=window.hacked=1></script>]]>";
const std::string kSecret = "hunter2-hunter2-";

Words ruby_program() {
  return {rubies().front().executable, source_path("tests/programs/incident.rb")};
}

// A loaded machine must not be a reason to refuse.
Words report_on(const Process& process, const std::string& duration) {
  return {"report", "-p", process.pid_text(), "-d", duration, "--max-pause", "1m"};
}

std::string text_of(Browser& browser, const std::string& selector) {
  return browser.evaluate("document.querySelector('" + selector + "').textContent").text();
}

void click_on(Browser& browser, const std::string& element) {
  browser.evaluate(element + ".scrollIntoView({block: 'center'})");
  browser.click(element);
}

void check_tree_opens(Browser& browser) {
  browser.evaluate("var closed_one = document.querySelector('.tree details:not([open])'), _ = 0");
  const std::string is_shown = "closed_one.children[1].checkVisibility()";
  CHECK(!browser.evaluate(is_shown).flag());
  click_on(browser, "closed_one.children[0]");
  CHECK(browser.evaluate(is_shown).flag());
}

// A click on the deepest box that is wide enough to hit makes it the whole of its graph alone.
void check_zoom(Browser& browser, const std::string& section, const std::string& other) {
  const auto is_zoomed = [&](const std::string& id) {
    return !browser.evaluate("document.querySelector('#" + id + " button').disabled").flag();
  };
  browser.evaluate("var boxes = [...document.querySelectorAll('#" + section + R"( .box')];
      var width = (box) => box.querySelector('rect').getBoundingClientRect().width;
      var chosen = boxes.filter((box) => width(box) > 20).pop();)");
  CHECK(!is_zoomed(section));
  click_on(browser, "chosen.querySelector('rect')");
  CHECK(is_zoomed(section));
  CHECK(!is_zoomed(other));
  CHECK(std::lround(browser.evaluate("100 * width(chosen) / width(boxes[0])").number()) == 100);
  browser.press("/");
  CHECK(browser.evaluate("document.activeElement.localName").text() == "input");
  browser.evaluate("document.activeElement.blur(); boxes[0].closest('.flame').scrollIntoView()");
  browser.press("/");
  CHECK(browser.evaluate("document.activeElement.closest('section').id").text() == section);
  browser.evaluate("document.activeElement.blur()");
  browser.press("Escape");
}

void check_page(const Words& program, const std::string& hostile_class, const std::string& holder) {
  const Scratch scratch;
  Process process(program);
  process.wait_for("ready");
  const Json report = biopsy_json(report_on(process, "1s") + Words{"-o", scratch.path("a.html")});
  const Json& findings = report["findings"];
  CHECK(findings[0]["kind"].text() == "stuck");
  CHECK_CONTAINS(findings[0]["summary"].text(), "2 in a deadlock");
  CHECK_CONTAINS(findings.where("kind", "memory")["summary"].text(), "One Array");
  CHECK_CONTAINS(findings.where("kind", "memory")["summary"].text(), holder);
  CHECK_CONTAINS(findings.where("kind", "resident")["details"][0].text(), "% live objects");
  CHECK(report["resident"]["parts"].where("name", "live_objects")["bytes"].integer() > 6'000'000);
  CHECK(findings.where("kind", "growth")["alarming"].flag());
  CHECK_CONTAINS(findings.where("kind", "growth")["details"].items().back().text(), "String");
  CHECK(report["processes"][0]["live_bytes"].integer() > 6'000'000);
  CHECK(report["trend"].items().back()["resident_bytes"].integer() > 6'000'000);
  CHECK(!contains(read_file(scratch.path("a.html")), "hunter2"));

  Browser browser("file://" + scratch.path("a.html"));
  CHECK_CONTAINS(text_of(browser, "#findings"), kHostile);
  CHECK_CONTAINS(text_of(browser, "#fibers"), kHostile);
  CHECK_CONTAINS(text_of(browser, ".tree"), hostile_class);
  CHECK_CONTAINS(text_of(browser, "#heap .flame"), hostile_class);
  CHECK_CONTAINS(text_of(browser, "#profile .flame"), "churn");
  CHECK(browser.evaluate("document.querySelector('polyline').points.length").integer() > 2);
  CHECK_CONTAINS(text_of(browser, "#growth"), "mapped files");
  check_tree_opens(browser);
  check_zoom(browser, "heap", "profile");
  check_zoom(browser, "profile", "heap");
  CHECK(browser.errors().empty());
  CHECK(browser.evaluate("window.hacked").is_null());
  CHECK(browser.evaluate("document.scripts.length").integer() <= 2);
  CHECK(
      browser.evaluate("document.querySelector('[src], link, [href]:not([href^=\"#\"])') === null")
          .flag());
  CHECK(browser.evaluate("performance.getEntriesByType('resource').length").integer() == 0);
  CHECK(browser.evaluate("fetch('data:,x').then(() => 'allowed', () => 'refused')").text() ==
        "refused");

  const Outcome asked =
      biopsy(report_on(process, "100ms") + Words{"--strings", "--format", "html"});
  CHECK(contains(asked.out, kSecret));
}

TEST_CASE("the page of a Ruby program works in a browser") {
  check_page(ruby_program(), "Entry\\u202e", "items), held by $trail, keeps");
}

TEST_CASE("the page of a Crystal program works in a browser") {
  check_page({crystal_program("incident")}, "<img src=x onerror=window.hacked=2>",
             "items), held by Audit.@@trail, keeps");
}

TEST_CASE("a part that is refused says why, and the rest is there") {
  const Scratch scratch;
  Process process(ruby_program());
  process.wait_for("ready");
  const Outcome outcome = biopsy({"report", "-p", process.pid_text(), "-d", "200ms", "--max-pause",
                                  "0.001ms", "-o", scratch.path("a.html")});
  REQUIRE_MESSAGE(outcome.exit_code == 0, outcome.err);
  for (const std::string& text : {outcome.out, read_file(scratch.path("a.html"))}) {
    CHECK_CONTAINS(text, "The heap is left out.");
    CHECK_CONTAINS(text, "--max-pause");
    CHECK_CONTAINS(text, "of a core");
  }
}

TEST_CASE("--children lists every process, and shows the outlier") {
  Process process(ruby_program() + Words{"cluster"});
  const int troubled = std::stoi(process.wait_for("ready "));
  const Scratch scratch;
  const Json report =
      biopsy_json(report_on(process, "200ms") + Words{"--children", "-o", scratch.path("a.html")});
  CHECK(report["pid"].integer() == troubled);
  REQUIRE(report["processes"].items().size() == 3);
  for (const Json& each : report["processes"].items()) {
    CHECK(each["outlier"].is_null() == (each["pid"].integer() != troubled));
  }
  const std::string page = read_file(scratch.path("a.html"));
  CHECK(contains(page, ">" + process.pid_text() + "</td>"));
  CHECK(contains(page, "is shown, since it has the most stuck fibers"));
  CHECK(!contains(page, "<img"));
}

TEST_CASE("a debugger prints the findings of its own process") {
  for (const Front debugger : kDebuggers) {
    Process process(ruby_program());
    process.wait_for("ready");
    const Outcome outcome = run_in(debugger, process.pid(), "report -d 200ms --max-pause 1m");
    CHECK(outcome.exit_code == 0);
    CHECK_CONTAINS(outcome.out, "2 in a deadlock");
    CHECK_CONTAINS(outcome.out, "One Array");
    CHECK_CONTAINS(outcome.out, "of a core");
  }
}

TEST_CASE("a process that is neither Ruby nor Crystal gets no page") {
  const Scratch scratch;
  Process process({"sh", "-c", "echo ready; read line"});
  process.wait_for("ready");
  const Words words = report_on(process, "100ms") + Words{"-o", scratch.path("a.html")};
  check_refused(biopsy(words), "Ruby");
  check_refused(biopsy(words + Words{"--children"}), "Ruby");
  CHECK(scratch.names().empty());
}

}  // namespace
}  // namespace biopsy::test
