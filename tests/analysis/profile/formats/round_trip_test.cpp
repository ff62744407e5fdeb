#include <doctest/doctest.h>

#include "profile/formats/pprof/writer.h"
#include "recordings.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {

TEST_CASE("each format keeps the functions, their files and their figures") {
  for (const Format format : kProfileFormats) {
    CAPTURE(name_of(format));
    for (const std::string& bytes : {written(shop(), format), read_file(fixture(format))}) {
      const Recording back = parsed(bytes);
      CHECK(figures(back) == kShopFigures);
      CHECK(back.profile.measures()[0].name == "samples");
      CHECK(back.method == Recording::Method::kSamples);
      CHECK(function_named(back, "Array#sort").frame.origin == Frame::Origin::kNative);
      CHECK(function_named(back, "<main>").frame.origin != Frame::Origin::kNative);
      if (format == Format::kFolded) continue;
      CHECK(back.mode == "wall");
      CHECK(back.period == Duration(10'000'000));
      CHECK(back.profile.duration == std::chrono::seconds(1));
    }
  }
}

TEST_CASE("speedscope and pprof keep whose the samples are") {
  for (const Format format : {Format::kSpeedscope, Format::kPprof}) {
    const Recording back = parsed(written(shop(), format));
    std::map<Owner, double> sums;
    for (const auto& [key, amount] : back.profile.shares()) {
      sums[back.profile.owner(key.second)] += amount;
    }
    CHECK(sums ==
          std::map<Owner, double>{{{"42", "web", "request"}, 70}, {{"42", "jobs", ""}, 30}});
  }
}

TEST_CASE("an exact profile keeps its unit, and its calls where there is room") {
  for (const Format format : kProfileFormats) {
    CAPTURE(name_of(format));
    const Recording back = parsed(written(exact_shop(), format));
    CHECK(back.profile.measures()[0].unit == "nanoseconds");
    CHECK(back.mode == (format == Format::kFolded ? "" : "wall"));
    CHECK(!back.period);
    CHECK(figures(back) ==
          (format == Format::kFolded
               ? "Array#sort  7000 7000\nOrders#create /app/my orders.rb 1000 8000\n"
               : "Array#sort  7000 7000 12\nOrders#create /app/my orders.rb 1000 8000 2\n"));
  }
}

TEST_CASE("a profile without samples can be read back") {
  for (const Format format : kProfileFormats) {
    CHECK(figures(parsed(written(Recording(), format))).empty());
  }
}

TEST_CASE("names that look like a format's syntax stay names") {
  for (const Format format : kProfileFormats) {
    for (const std::string name : {"a;b", "a - b.c", "(3) x", "# x", "#", "say \"é\" 12", "fn=x"}) {
      CAPTURE(name_of(format));
      Recording recording;
      Profile& profile = recording.profile;
      profile.add(profile.extend(kEmptyStack, profile.intern({name, "/x - y;z.rb"})), 0, 3);
      CHECK(figures(parsed(written(recording, format))) == name + " /x - y;z.rb 3 3\n");
    }
    Recording recording{.source = "x\nfn=forged"};
    Profile& profile = recording.profile;
    profile.add(profile.extend(kEmptyStack, profile.intern({"a 9\n0 9\n\xff"})), 0, 3);
    CHECK(parsed(written(recording, format)).profile.totals(0)[kEmptyStack] == 3);
  }
}

TEST_CASE("the files of heap track open with bytes as their unit") {
  Profile profile({{"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"inuse_space", "bytes"}});
  profile.add(profile.extend(kEmptyStack, profile.intern({"grow", "/a.cr"})),
              std::array{1.0, 64.0, 32.0});
  StringSink out;
  write_pprof(profile, 1, out);
  CHECK(parsed(out.text()).profile.measures()[0].unit == "bytes");
  CHECK(figures(parsed(out.text())) == "grow /a.cr 64 64\n");

  const Recording folded = parsed("all;start libc.so.6;Hash(A, B)#put /my app/a.cr:3:5 4096\n");
  CHECK(folded.profile.measures()[0].unit == "bytes");
  CHECK(figures(folded) == "Hash(A, B)#put /my app/a.cr 4096 4096\nstart libc.so.6 0 4096\n");
  CHECK(function_named(parsed("all;String#* string.cr:247:11 9\n"), "String#*").frame.origin ==
        Frame::Origin::kStandardLibrary);
}

TEST_CASE("a compressed profile is read from standard input") {
  const Outcome packed = run({"zstd", "-c", fixture(Format::kCallgrind)});
  const Json report = biopsy_json({"profile", "report", "-"}, packed.out);
  CHECK(report["functions"].where("function", "Orders#create")["total"].integer() == 80);
}

}  // namespace biopsy::test
