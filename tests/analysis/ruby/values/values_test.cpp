#include <doctest/doctest.h>

#include <cstring>
#include <random>

#include "attach/targets/ptrace_target.h"
#include "base/text.h"
#include "ruby/values/lookup.h"
#include "support/command_lines.h"
#include "support/front_ends.h"
#include "support/rounds.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::test {
namespace {

constexpr ValueLimits kWhole{16, 1000, 1 << 20, 1 << 24};

std::string program() {
  return source_path("tests/programs/values.rb");
}

struct Values : Scratch, Process {
  explicit Values(const Words& ruby, int seed = 1)
      : Process(ruby + Words{"-W0", program(), std::to_string(seed), path("expected")}) {
    wait_for("ready");
  }

  Json inspect(const std::string& what, const Words& more = {}) const {
    return biopsy_json(Words{"heap", "inspect", what, "-p", pid_text()} + more);
  }
};

// The program's memory, with one word replaced.
struct Damaged : Memory {
  explicit Damaged(const Memory& whole) : source(whole) {}

  size_t read_some(Address address, std::span<std::byte> into) const override {
    const size_t count = source.read_some(address, into);
    if (place && count >= 8 && place - address <= count - 8)
      std::memcpy(&into[place - address], &word, 8);
    if (count == 8) words_read.push_back(address);
    return count;
  }

  const Memory& source;
  Address place;
  uint64_t word = 0;
  mutable std::vector<Address> words_read;
};

struct Reader {
  explicit Reader(int pid) : target(pid, build_path("biopsy")) {}

  Address find(const std::string& name) { return ruby::look_up(target, values, name, monitor); }

  Monitor monitor;
  PtraceTarget target;
  ruby::Interpreter interpreter{target};
  Modules modules{target};
  ruby::VmRoots roots = ruby::find_vm_roots(target, interpreter, modules);
  CachedMemory cached{target};
  Damaged memory{cached};
  ruby::ValueReader values{memory, interpreter, roots};
  ruby::Printer printer{values};
};

const Json& frame_of(const Json& listing, const std::string& function) {
  return listing["fibers"].where("name", "till")["stack"].where("function", function);
}

TEST_CASE("random nested values read as Ruby inspects them, after a compaction") {
  for (const Runtime& ruby : rubies()) {
    for (int seed = 1; seed <= rounds("BIOPSY_SOAK_SEEDS", 1); ++seed) {
      const Values values({ruby.executable}, seed);
      Reader reader(values.pid());
      const Address all = reader.find("VALUES");
      const std::string expected = read_file(values.path("expected"));
      const std::vector<std::string_view> lines = split(expected, '\n');
      REQUIRE(lines.size() == reader.values.objects().array_length(all));
      for (size_t index = 0; index < lines.size(); ++index) {
        INFO(ruby.version, ", seed ", seed, ", value ", index);
        CHECK(reader.printer.print(reader.values.objects().array_at(all, index), kWhole) ==
              lines[index]);
      }
    }
  }
}

TEST_CASE("damage spoils only the value that it is in") {
  const Values values({"/usr/bin/ruby"});
  Reader reader(values.pid());
  const Address table = reader.find("Prices::TABLE");
  const Address tea = reader.find("Prices::TABLE[\"tea\"]");
  for (const int64_t offset : {0, 8}) {
    reader.memory.place = tea + offset;
    reader.memory.word = 0x1000;
    CHECK(reader.printer.print(table) ==
          "{\"tea\"=>#<unreadable " + to_string(tea) + ">, :milk=>#<struct Point x=5, y=6>}");
  }
}

TEST_CASE("whichever word is damaged, printing ends within its limits") {
  for (const Runtime& ruby : rubies()) {
    if (ruby.version != "debian" && ruby.version != "4.0") continue;
    const Values values({ruby.executable});
    Reader reader(values.pid());
    const Address all = reader.find("VALUES");
    std::mt19937_64 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same each time
    for (int round = 0; round < 2000; ++round) {
      Damaged& memory = reader.memory;
      memory.place = {};
      const Address value = reader.values.objects().array_at(all, random() % 300);
      memory.words_read.clear();
      reader.printer.print(value);
      if (memory.words_read.empty()) continue;
      memory.place = memory.words_read[random() % memory.words_read.size()];
      const auto right = reader.cached.read<uint64_t>(memory.place);
      const uint64_t choices[] = {random(), right ^ uint64_t{1} << random() % 64, value.value(), 0};
      memory.word = choices[round % 4];
      CHECK(reader.printer.print(value).size() < 20'000);  // a symbol of 4 KiB, in escapes
    }
  }
}

TEST_CASE("each kind of name that `heap leaks` gives leads to its value") {
  const std::string block = "values.rb:" + std::to_string(line_of(program(), "# the block"));
  const std::pair<std::string, std::string> names[] = {
      {"Prices::TABLE[\"tea\"]", "[3, 4]"}, {"Prices::TABLE[:milk].y", "6"},
      {"Till.@@opened", "[:monday]"},       {"Till#@drawer", "[7]"},
      {"$settings[:level]", "3"},           {"Thread.current[:log]", "[\"kept\"]"},
      {"seen at the top level", "[:top]"},  {"caught in a block at " + block, "[:caught]"},
      {"Prices::TABLE[\"tea\"][-1]", "4"}};
  for (const Runtime& ruby : rubies()) {
    const Values values({ruby.executable});
    Reader reader(values.pid());
    for (const auto& [name, value] : names) {
      INFO(ruby.version, ": ", name);
      CHECK(reader.printer.print(reader.find(name)) == value);
    }
    const Json listing = biopsy_json({"fibers", "--locals", "--no-copy", "-p", values.pid_text()});
    const Json& inner = frame_of(listing, "block in Till#count");
    CHECK_CONTAINS(inner["receiver"].text(), " @drawer=[7]>");
    std::string locals;
    for (const Json& each : inner["locals"].items()) {
      locals +=
          each["name"].text() + "=" + each["value"].text() + (each["stale"].flag() ? "? " : " ");
    }
    CHECK(locals == "coin=1 inner=41 coins=[2, 5] rest=[:a] unit=\"cent\" block=#<Proc> total=12 ");
    CHECK(frame_of(listing, "Till#count")["locals"].items().size() == 5);
  }
}

TEST_CASE(
    "heap inspect gives whole strings, fields and the newest entries, and refuses a wrong name") {
  const Values values({"/usr/bin/ruby"});
  const Json cache = values.inspect("Prices.@cache");
  CHECK(cache["type"].text() == "Hash");
  CHECK(cache["fields"][0]["name"].text() == "1");
  const std::string whole = '"' + std::string(70'000, 'x') + '"';
  CHECK(cache["fields"][0]["value"].text() == whole);
  const std::string address = cache["fields"][0]["address"].text();
  CHECK(values.inspect(address)["value"].text() == whole);
  const Json last = values.inspect("VALUES", {"--newest", "-c", "1"});
  CHECK(last["fields"][0]["name"].text() == "[303]");
  CHECK(last["field_count"].integer() == 304);

  check_refused(biopsy({"heap", "inspect", "Prices::NONE.@x", "-p", values.pid_text()}),
                "there is no Prices::NONE.");
  check_refused(biopsy({"heap", "inspect", "0x1230", "-p", values.pid_text()}), "no object starts");

  output_of({build_path("biopsy"), "heap", "dump", values.path("heap.json"), "--max-pause", "5s",
             "-p", values.pid_text()});
  CHECK(biopsy_json({"heap", "inspect", values.path("heap.json"), address})["value"].text() ==
        whole);
}

TEST_CASE("values are read in both debuggers and from a core") {
  const Values values({"/usr/bin/ruby"});
  const Words lines{"heap inspect Till.@@opened", "fibers till --locals --no-copy"};
  const auto check = [](const std::vector<Outcome>& outcomes) {
    CHECK_CONTAINS(outcomes.at(0).out, "[:monday]");
    CHECK_CONTAINS(outcomes.at(1).out, "inner = 41\n");
  };
  for (const Front front : kDebuggers) check(run_in_debugger(front, values.pid(), lines));
  const Words core{"--core", values.write_core(values.path("core"))};
  check({biopsy(Words{"heap", "inspect", "Till.@@opened"} + core),
         biopsy(Words{"fibers", "--locals"} + core)});
}

TEST_CASE("under a JIT, the variables of a frame that runs are marked") {
  const auto ruby = installed("ruby-4.0/bin/ruby");
  if (!ruby) return;
  Process program({*ruby, "--yjit-call-threshold=1", "-e",
                   "def spin(n) = (n += 1 while n != 0); def outer(kept) = spin(1);"
                   "puts 'ready'; $stdout.flush; outer(42)"});
  program.wait_for("ready");
  Json listing;
  wait_until("it spins", [&] {
    listing = biopsy_json(
        {"fibers", "--locals", "--no-copy", "--max-pause", "5s", "-p", program.pid_text()});
    return listing["fibers"][0]["stack"][0]["function"].text() == "Object#spin";
  });
  const Json& stack = listing["fibers"][0]["stack"];
  CHECK(stack[0]["locals"][0]["stale"].flag());
  CHECK(stack[1]["locals"][0]["value"].text() == "42");
  CHECK_FALSE(stack[1]["locals"][0]["stale"].flag());
}

}  // namespace
}  // namespace biopsy::test
