#include <doctest/doctest.h>

#include <map>

#include "attach/targets/ptrace_target.h"
#include "heap/dump_format/dump_reader.h"
#include "heap/names/object_names.h"
#include "heap/queries/root_path.h"
#include "registry/registry.h"
#include "runtime/heap_reader.h"
#include "support/environment.h"
#include "support/process.h"

namespace biopsy::test {
namespace {

// tests/programs/named_holders.rb, which says where each of its lists is and what it is called.
struct NamedHolders : Process {
  explicit NamedHolders(const std::string& ruby)
      : Process({ruby, source_path("tests/programs/named_holders.rb")}) {
    for (std::string line = read_line(); line != "ready"; line = read_line()) {
      addresses[line.substr(line.find(' ') + 1)] = line.substr(0, line.find(' '));
    }
    REQUIRE(addresses.size() == 17);
  }

  Words source() const { return {"-p", pid_text(), "--max-pause", "1m"}; }

  void check_names(Heap& heap) const {
    Monitor monitor;
    for (const auto& [name, address] : addresses) {
      const NodeId node = heap.find(parse_address(address).value_or(Address()));
      REQUIRE(node != kNoNode);
      CHECK(name_paths(heap, {find_root_path(heap, node, monitor).objects}, monitor)[0] == name);
    }
  }

  void check_names_in(const std::string& dump) const {
    INFO(dump);
    Monitor monitor;
    Heap heap = dump_format::read_dump(dump, {.edge_notes = true}, monitor);
    check_names(heap);
  }

  std::map<std::string, std::string> addresses;  // by name
};

TEST_CASE("holders are named as the source spells them, in a process, its core and their dumps") {
  for (const Runtime& ruby : rubies()) {
    INFO(ruby.version);
    const NamedHolders program(ruby.executable);
    {
      PtraceTarget target(program.pid(), build_path("biopsy"));
      target.set_safeguards({.max_pause = std::chrono::minutes(1)});
      Monitor monitor;
      program.check_names(
          *take_heap(known_runtimes().detect(target), target, {}, {.edge_notes = true}, monitor)
               .heap);
    }
    const Scratch scratch;
    biopsy_json(Words{"heap", "dump", scratch.path("live.json")} + program.source());
    program.check_names_in(scratch.path("live.json"));
    biopsy_json({"heap", "dump", scratch.path("core.json"), "--core",
                 program.write_core(scratch.path("core"))});
    program.check_names_in(scratch.path("core.json"));
  }
}

TEST_CASE("a key that is a String is shown on a path, and is in no redacted dump") {
  const NamedHolders program("/usr/bin/ruby");
  const Scratch scratch;
  const Words path{"heap", "path", program.addresses.at("Audit::CONFIG")};
  CHECK(biopsy_json(path + program.source())["path"][0]["via"].text() == R"(["secret key"])");

  const Words core{"--core", program.write_core(scratch.path("core"))};
  for (const Words& source : {program.source(), core}) {
    const std::string dump = scratch.path("heap.json");
    biopsy_json(Words{"heap", "dump", dump, "--force"} + source);
    CHECK(biopsy_json({"heap", "path", dump, path.back()})["path"][0]["via"].text() ==
          R"(["secret key"])");
    biopsy_json(Words{"heap", "dump", dump, "--force", "--redact"} + source);
    CHECK(!contains(read_file(dump), "secret key"));
    CHECK(!contains(read_file(dump), "@example.com"));
    program.check_names_in(dump);
  }
}

TEST_CASE("a summary and its flame graph name the holders, and the head of a list") {
  Process program({"/usr/bin/ruby", "-e", R"(
    Link = Struct.new(:rest, :text)
    module Audit; TRAIL = Array.new(100) { "t" * 100_000 }; end
    class Shop; def initialize = 100.times { @head = Link.new(@head, "l" * 50_000) }; end
    $shop = Shop.new
    puts "ready"; $stdout.flush; sleep)"});
  program.wait_for("ready");
  const Scratch scratch;
  const Json summary = biopsy_json({"heap", "summary", "-p", program.pid_text(), "--max-pause",
                                    "1m", "--folded", scratch.path("heap.folded")});
  const Json& holders = summary["top_retainers"];
  CHECK(holders.where("type", "Array")["name"].text() == "Audit::TRAIL");
  CHECK(holders.where("type", "Link")["name"].text() == "$shop.@head");
  CHECK_CONTAINS(read_file(scratch.path("heap.folded")), "Audit::TRAIL");
}

TEST_CASE("dumps name their suspects, and those of two workers are refused") {
  Process program({"/usr/bin/ruby", "-e", R"(
    module Audit; TRAIL = []; end
    $stdout.sync = true
    puts "ready #{fork { sleep }}"
    (2000.times { Audit::TRAIL << "x" * 100 }; puts "grown") while gets)"});
  const std::string worker = program.wait_for("ready ");
  const Scratch scratch;
  const auto dump = [&](const std::string& name, const std::string& pid) {
    program.send("grow\n");
    program.wait_for("grown");
    biopsy_json({"heap", "dump", scratch.path(name), "-p", pid, "--max-pause", "1m"});
    return scratch.path(name);
  };
  const std::string pid = program.pid_text();
  const Words dumps{dump("a", pid), dump("b", pid), dump("c", pid)};
  CHECK(biopsy_json(Words{"heap", "leaks"} + dumps)["suspects"][0]["holder"].text() ==
        "Audit::TRAIL");
  CHECK(biopsy_json({"heap", "diff", dumps[0], dumps[1]})["groups"][0]["holder"].text() ==
        "Audit::TRAIL");

  const Outcome mixed = biopsy({"heap", "leaks", dump("worker", worker), dumps[1], dumps[2]});
  CHECK(mixed.exit_code == 1);
  CHECK_CONTAINS(mixed.err, "are of different processes");
}

}  // namespace
}  // namespace biopsy::test
