#include "flips.h"

namespace biopsy::test {
namespace {

bool traces_through_compaction(UntracedRuby& target) {
  return target.evaluate("RUBY_VERSION >= '3.4'") == "true";
}

TEST_CASE("a compaction ends tracing first, or keeps every site") {
  for (const Runtime& ruby : rubies()) {
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    flip(target, {"on"});
    target.evaluate("work; $traced = $traced.each_slice(2).map(&:first); nil");
    CHECK(target.evaluate("n = GC.stat(:compact_count); GC.compact; GC.stat(:compact_count) > n") ==
          "true");
    const bool goes_on = traces_through_compaction(target);
    CHECK(target.is_tracing() == goes_on);
    CHECK(target.evaluate("with_sites($traced)") == (goes_on ? "2500" : "0"));
    if (!goes_on) CHECK_CONTAINS(flip(target, {"status"}), "compact");
    CHECK(target.evaluate("GC.method(:compact).owner == GC.singleton_class") == "true");
    check_clean_exit(target);
  }
}

TEST_CASE("auto_compact ends tracing and is refused, where it does harm") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version == "2.7") continue;  // has none
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    const bool is_safe = traces_through_compaction(target);
    flip(target, {"on"});
    target.evaluate("GC.auto_compact = false");
    CHECK(target.is_tracing());
    CHECK(target.evaluate("GC.auto_compact = true; GC.auto_compact") == "true");
    CHECK(target.is_tracing() == is_safe);
    const Outcome again = target.tracing({"on"});
    CHECK(again.exit_code == (is_safe ? 0 : 1));
    if (!is_safe) CHECK_CONTAINS(again.err, "GC.auto_compact");
    CHECK(target.is_tracing() == is_safe);
    check_clean_exit(target);
  }
}

// Unguarded, Ractor.new crashes 3.1 and 3.2.
TEST_CASE("a new Ractor ends tracing first, and tracing is refused while it lives") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version == "2.7") continue;  // has none
    CAPTURE(ruby.version);
    UntracedRuby target(ruby.executable);
    flip(target, {"on"});
    CHECK(target.evaluate("Warning[:experimental] = false; "
                          "Ractor.new(1, name: 'other') { |_| Ractor.receive }.name") ==
          "\"other\"");
    CHECK(!target.is_tracing());
    CHECK_CONTAINS(flip(target, {"status"}), "Ractor");
    const Outcome again = target.tracing({"on"});
    CHECK(again.exit_code == 1);
    CHECK_CONTAINS(again.err, "several Ractors");
    CHECK(!target.is_tracing());
  }
}

}  // namespace
}  // namespace biopsy::test
