#include "attach/targets/ptrace_target.h"
#include "malloc/read_malloc.h"
#include "support/command_lines.h"
#include "support/front_ends.h"
#include "support/programs/native.h"
#include "support/programs/ruby_holder.h"
#include "target/frozen_target.h"

namespace biopsy::test {
namespace {

constexpr double kBuffers = 4000 * 20'000;  // of "fragment 4000", of which a quarter stays

std::vector<std::pair<std::string, Words>> on_each_allocator() {
  std::vector<std::pair<std::string, Words>> all{
      {"glibc", native_ruby()},
      // It would purge in the background of whatever the program does next.
      {"jemalloc", kWithJemalloc + Words{"MALLOC_CONF=dirty_decay_ms:-1"} + native_ruby()}};
  for (const Runtime& ruby : other_rubies()) {
    all.emplace_back(ruby.version.ends_with("musl") ? "musl" : "glibc",
                     native_ruby(ruby.executable));
  }
  return all;
}

double resident_of(const Process& process) {
  return std::stod(status_of(process.pid(), "RssAnon")) * 1024;
}

double sum_of(const Json& rows, const std::string& key) {
  double sum = 0;
  for (const Json& row : rows.items()) sum += row[key].number();
  return sum;
}

TEST_CASE("what is in use and what is free agree with the allocator, in a process and its core") {
  for (const auto& [allocator, words] : on_each_allocator()) {
    INFO(allocator, " ", words[0]);
    Native program(words);
    const double used_before = program.ask({"heap", "malloc"})["in_use_bytes"].number();
    const double resident_before = resident_of(program);
    program.call("fragment 4000");
    // musl has no figures of its own, so there the kernel's and the program's count.
    const bool is_musl = allocator == "musl";
    const double used = is_musl ? used_before + kBuffers / 4 : program.call("own_figure 0");
    const double free = is_musl ? resident_of(program) - resident_before - kBuffers / 4
                                : program.call("own_figure 1");
    const Scratch scratch;
    std::vector<Json> answers{program.ask({"heap", "malloc"}),
                              program.ask({"heap", "malloc", "--no-copy"})};
    answers.push_back(
        biopsy_json({"heap", "malloc", "--core", program.write_core(scratch.path("core"))}));
    for (const Json& answer : answers) {
      CHECK(answer["allocator"].text() == allocator);
      CHECK(answer["in_use_bytes"].number() == within(is_musl ? 0.1 : 0.01, used));
      CHECK(answer["free_resident_bytes"].number() == within(0.1, free));
      CHECK(answer["fragmented"].flag());
      for (const char* key : {"in_use_bytes", "free_resident_bytes"}) {
        CHECK(sum_of(answer["arenas"], key) == answer[key].number());
        CHECK(sum_of(answer["sizes"], key) == answer[key].number());
      }
    }
    for (const Json& size : answers[0]["sizes"].items()) {
      if (size["up_to"].is_null() || size["up_to"].integer() != 32'768) continue;
      CHECK(size["in_use_chunks"].number() == within(0.05, 1000));
    }
    CHECK_FALSE(answers[1].has("pause_ms"));
  }
}

TEST_CASE("a trim gives back what the copy foretold, and only when it is asked for") {
  for (const auto& [allocator, words] : on_each_allocator()) {
    INFO(allocator, " ", words[0]);
    Native program(words);
    program.call("fragment 4000");
    const double before = resident_of(program);
    const Json foretold = program.ask({"heap", "malloc"});
    const Words trim{"heap", "trim", "-p", program.pid_text()};
    if (allocator == "musl") {
      CHECK(foretold["trim_bytes"].is_null());
      check_refused(biopsy(trim), "musl's malloc has no trim");
      continue;
    }
    check_refused(biopsy(trim + Words{"--max-pause", "2ms"}), "--max-pause");
    CHECK(resident_of(program) >= before);
    const double released = program.ask({"heap", "trim"})["released_bytes"].number();
    CHECK(released > kBuffers / 2);
    CHECK(released == within(0.1, foretold["trim_bytes"].number()));
    CHECK(released == within(0.1, before - resident_of(program)));
    CHECK_FALSE(program.ask({"heap", "malloc"})["fragmented"].flag());
    CHECK(program.call("calls 3") == 3);
  }
}

TEST_CASE("a Crystal program's malloc is read and trimmed") {
  for (const char* name : {"1.6-default", "1.21-default"}) {
    const auto build = crystal_build(name);
    if (!build) continue;
    INFO(name);
    Native program(native_crystal(*build));
    program.call("fragment 4000");
    CHECK(program.ask({"heap", "malloc"})["in_use_bytes"].number() ==
          within(0.01, program.call("own_figure 0")));
    CHECK(program.ask({"heap", "trim"})["released_bytes"].number() > kBuffers / 2);
    program.call("idle_threads 2");
    check_refused(biopsy({"heap", "trim", "-p", program.pid_text()}), "could deadlock");
    CHECK(program.call("calls 3") == 3);
  }
}

TEST_CASE("both commands work in the debuggers") {
  for (const Front debugger : kDebuggers) {
    INFO(name_of(debugger));
    Native program(native_ruby());
    program.call("fragment 4000");
    const double before = resident_of(program);
    const auto said =
        run_in_debugger(debugger, program.pid(), {"heap malloc", "heap trim --max-pause 10s"});
    CHECK_CONTAINS(said[0].out, "A trim would give back");
    CHECK_CONTAINS(said[1].out, "The trim gave back");
    CHECK(resident_of(program) < before - kBuffers / 2);
    CHECK(program.call("calls 3") == 3);
  }
}

// Changes one in so many of the words that are read.
class Damaged : public Memory {
 public:
  Damaged(const Memory& source, uint64_t seed) : source_(source), seed_(seed) {}

  size_t read_some(Address address, std::span<std::byte> into) const override {
    const size_t count = source_.read_some(address, into);
    for (size_t at = 0; at + 8 <= count && count < 8192; at += 8) {
      const uint64_t hash = ((address.value() + at) ^ seed_ << 40) * 0x9e3779b97f4a7c15 >> 24;
      if (hash % 301 == 0) into[at + hash / 301 % 6] ^= std::byte(1 << hash / 4096 % 8);
    }
    return count;
  }

 private:
  const Memory& source_;
  uint64_t seed_;
};

TEST_CASE("damaged records give an error or bounded figures") {
  for (const auto& [allocator, words] : on_each_allocator()) {
    Native program(words);
    program.call("fragment 200");
    const PtraceTarget target(program.pid(), build_path("biopsy"));
    const std::vector<Thread> threads;
    Monitor monitor;
    for (uint64_t seed = 1; seed <= 25; ++seed) {
      INFO(allocator, ", seed ", seed);
      const Damaged memory(target, seed);
      FrozenTarget frozen(target, memory, threads);
      try {
        const MallocUse use = native::read_malloc(frozen, {}, monitor);
        CHECK(use.total.in_use_bytes < uint64_t{1} << 32);
      } catch (const Error& error) {
        CHECK(std::string_view(error.what()).ends_with("."));
      }
    }
  }
}

}  // namespace
}  // namespace biopsy::test
