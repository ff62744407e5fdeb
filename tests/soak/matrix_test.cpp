#include <doctest/doctest.h>

#include <algorithm>
#include <filesystem>

#include "dangling.h"
#include "support/environment.h"
#include "support/programs/ruby_holder.h"
#include "support/rounds.h"

namespace biopsy::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManyToFew = "RUBY_MN_THREADS=1";  // native threads start as Ruby sees fit
constexpr const char* kStates[] = {"asleep", "io", "busy", "four-busy", "thread-churn"};

bool is_at_least(const Runtime& ruby, const std::string& version) {
  return (ruby.version == "debian" ? "3.1" : ruby.version) >= version;
}

// The short form takes one state for each Ruby, in turn.
Words sample_of_states(size_t turn) {
  if (rounds("BIOPSY_SOAK_DUMPS", 1) > 1) return {std::begin(kStates), std::end(kStates)};
  return {kStates[turn % std::size(kStates)]};
}

int64_t objects_of(const std::string& type, const Json& summary) {
  const Json* row = summary["by_type"].find("type", type);
  return row == nullptr ? 0 : (*row)["objects"].integer();
}

// Dumps one Ruby again and again, and holds each dump against that Ruby's own.
class Trial {
 public:
  explicit Trial(Words ruby) : ruby_(std::move(ruby)) {
    Words words = ruby_;
    words.insert(words.end(), {source_path("tests/programs/own_dump.rb"), file_});
    const Outcome own = run(words);
    REQUIRE_MESSAGE(own.exit_code == 0, own.err);
    excused_ = missing_objects(file_);  // 2.7 leaves out the file that it writes to
  }

  // Returns the summary of the last dump.
  Json soak(const std::string& state, const Words& options = {}, const std::string& preload = "") {
    INFO("state ", state);
    Words words = ruby_;
    if (!preload.empty()) words.push_back("-r" + source_path("tests/programs/" + preload));
    RubyHolder holder(state, words);
    Json summary;
    for (int round = 0; round < rounds("BIOPSY_SOAK_DUMPS", 1); ++round) {
      INFO("round ", round);
      if (!dump(holder, options)) break;
      summary = biopsy_json({"heap", "summary", file_});
      check_holdings(summary);
      CHECK(missing_objects(file_) <= excused_);
    }
    if (std::count(ruby_.begin(), ruby_.end(), kManyToFew) > 0) holder.let_threads_vary();
    // Before 3.3, Ruby keeps the native thread of one that has ended for 3 s, to use it again.
    if (options == Words{"--in-place"}) holder.await_first_threads();
    holder.check_undisturbed();
    return summary;
  }

  void excuse_missing(size_t objects) { excused_ += objects; }

  int64_t instances_dumped(const std::string& type) const {
    const std::string count = R"(
      lines = File.readlines(ARGV[0], mode: "rb")
      address = lines.find { _1.include?(%("name":"#{ARGV[1]}")) }[/0x\h+/]
      print lines.count { _1.include?('"type":"OBJECT"') && _1.include?(%("class":"#{address}")) })";
    return std::stoi(run({"/usr/bin/ruby", "--disable-gems", "-e", count, file_, type}).out);
  }

 private:
  bool dump(const RubyHolder& holder, Words words) const {
    words.insert(words.begin(), {"heap", "dump", file_, "--force", "-p", holder.pid_text()});
    const Outcome outcome = biopsy(words);
    CHECK_MESSAGE(outcome.exit_code == 0, outcome.err);
    CHECK_MESSAGE(!contains(outcome.err, "Taking another copy"), outcome.err);
    return outcome.exit_code == 0;
  }

  Words ruby_;
  Scratch scratch_;
  std::string file_ = scratch_.path("heap.json");
  size_t excused_ = 0;
};

TEST_CASE("every Ruby is dumped in every state") {
  for (const Runtime& ruby : rubies()) {
    INFO("Ruby ", ruby.version);
    Trial trial({ruby.executable});
    for (const char* state : kStates) trial.soak(state);
  }
}

TEST_CASE("every Ruby is dumped in place") {
  size_t turn = 0;
  for (const Runtime& ruby : rubies()) {
    INFO("Ruby ", ruby.version);
    Trial trial({ruby.executable});
    for (const std::string& state : sample_of_states(turn++)) trial.soak(state, {"--in-place"});
  }
}

TEST_CASE("--gc drops the garbage of every Ruby, and runs no finalizer") {
  for (const Runtime& ruby : rubies()) {
    INFO("Ruby ", ruby.version);
    Trial trial({ruby.executable});
    trial.soak("asleep", {}, "finalized.rb");
    CHECK(trial.instances_dumped("Doomed") == 500);
    trial.soak("asleep", {"--gc"}, "finalized.rb");
    CHECK(trial.instances_dumped("Doomed") < 5);  // a stale word on a stack may keep one
    CHECK(trial.instances_dumped("MadeByFinalizer") == 0);
    trial.soak("busy", {"--gc"});
    // Of thousands. Ruby scans the C stack, where the last turns of the loop left one to four.
    CHECK(trial.instances_dumped("Garbage") < 20);
  }
}

TEST_CASE("Ruby is dumped with YJIT") {
  size_t turn = 2;
  for (const Runtime& ruby : rubies()) {
    // Debian's and the one on musl are built without it.
    if (!is_at_least(ruby, "3.3") || ruby.version.starts_with("3.3-")) continue;
    INFO("Ruby ", ruby.version);
    REQUIRE(run({ruby.executable, "--yjit", "-e", "exit RubyVM::YJIT.enabled?"}).exit_code == 0);
    Trial trial({ruby.executable, "--yjit", "--yjit-call-threshold=1"});
    for (const std::string& state : sample_of_states(turn++)) trial.soak(state);
  }
}

TEST_CASE("Ruby is dumped with M:N threads") {
  size_t turn = 0;
  for (const Runtime& ruby : rubies()) {
    if (!is_at_least(ruby, "3.3")) continue;
    INFO("Ruby ", ruby.version);
    Trial trial({"env", kManyToFew, ruby.executable});
    // As threads come and go, 3.3 piles up thousands of mappings, which make the pause long.
    const Words patient{"--max-pause", "10s"};
    for (const std::string& state : sample_of_states(turn++)) trial.soak(state, patient);
  }
}

TEST_CASE("Ruby is dumped with busy Ractors") {
  for (const Runtime& ruby : rubies()) {
    if (!is_at_least(ruby, "3.0")) continue;
    INFO("Ruby ", ruby.version);
    Trial trial({ruby.executable});
    // Before 3.2, dump_all does not bring the others to a safe point. One may be filling a Hash.
    if (!is_at_least(ruby, "3.2")) trial.excuse_missing(3);
    const Json summary = trial.soak("asleep", {}, "ractors.rb");
    if (!summary.is_null()) CHECK(objects_of("HeldByRactor", summary) == 27);
  }
}

TEST_CASE("a stripped libruby is dumped") {
  const Runtime ruby = rubies().back();
  if (ruby.version == "debian") return;  // which is stripped already
  const Scratch scratch;
  const fs::path library =
      fs::canonical(fs::path(ruby.executable).parent_path() / "../lib/libruby.so");
  // Ruby finds its standard library from where libruby is.
  fs::create_directory(scratch.path("lib"));
  for (const auto& entry : fs::directory_iterator(library.parent_path())) {
    if (entry.path() != library) {
      fs::create_symlink(entry.path(), scratch.path("lib") / entry.path().filename());
    }
  }
  const std::string stripped = scratch.path("lib") / library.filename();
  REQUIRE(run({"strip", "--strip-all", "-o", stripped, library}).exit_code == 0);
  const Words words{"env", "LD_PRELOAD=" + stripped, ruby.executable};
  CHECK_CONTAINS(biopsy({"doctor", "-p", RubyHolder("asleep", words).pid_text()}).out,
                 stripped + " is stripped");
  Trial trial(words);
  for (const std::string& state : sample_of_states(3)) trial.soak(state);
}

}  // namespace
}  // namespace biopsy::test
