#include <fcntl.h>
#include <sys/wait.h>

#include "attach/launch/launched_target.h"
#include "attach/procfs/proc.h"
#include "commands/cli/arguments.h"
#include "commands/help/help.h"
#include "fixtures.h"
#include "support/programs/crystal_programs.h"
#include "target/copy.h"
#include "target/injector.h"
#include "target/symbols/loaded_image.h"

namespace biopsy::test {
namespace {

using namespace std::chrono_literals;
using End = SampledRun::End;

// Starts programs whose output goes to a file, and keeps the warnings.
class Launcher : public Monitor {
 public:
  std::unique_ptr<LaunchedTarget> start(const Words& words) {
    const Descriptor file(open(scratch_.write("said", "").c_str(), O_WRONLY));
    const Descriptor ours(dup(STDERR_FILENO));
    const auto restore = [](const Descriptor* saved) { dup2(saved->number(), STDERR_FILENO); };
    const std::unique_ptr<const Descriptor, decltype(restore)> restored(&ours, restore);
    dup2(file.number(), STDERR_FILENO);
    return std::make_unique<LaunchedTarget>(std::make_unique<Child>(Program{words, true}, *this),
                                            build_path("biopsy"));
  }

  End run_to_end(Target& target) { return target.run_with({}, 60s, *this).end; }
  std::string said() const { return read_file(scratch_.path("said")); }
  void warn(std::string_view message) override { warnings += message; }

  std::string warnings;

 private:
  Scratch scratch_;
};

Words ruby(const std::string& code) {
  return {"/usr/bin/ruby", "--disable-gems", "-e", "$stdout.sync = true;" + code};
}

// The program says where it keeps "crystal" * 3, and exits with 7.
void check_held_then_readable(const Words& words, const std::string& library) {
  Launcher launcher;
  auto target = launcher.start(words);
  CHECK(target->is_live());
  CHECK_FALSE(target->exit_status());
  CHECK(status_of(target->pid(), "TracerPid") == "0");
  CHECK_CONTAINS(read_file(proc::path(target->pid(), "maps")), library);
  target->while_stopped([](const std::vector<Thread>& threads) { CHECK(threads.size() == 1); });
  const Address entry = target->entry_point();
  Safeguards patient;
  patient.max_pause = 10s;
  target->set_safeguards(patient);
  CHECK(target->make_copy(launcher)->read_bytes(entry, 16) == target->read_bytes(entry, 16));
  if (library.starts_with("lib")) {
    const Address function = find_export(LoadedImage::all_in(*target), "getpid").value();
    CHECK(target->open_injector(launcher)->call(function, {}) == uint64_t(target->pid()));
  }
  CHECK(launcher.said().empty());

  CHECK(launcher.run_to_end(*target) == End::kExited);
  CHECK(target->exit_status() == 7);
  CHECK_FALSE(target->is_live());
  CHECK_FALSE(target->has_execed());
  CHECK(target->read_bytes(Address(std::stoull(launcher.said())), 21) == "crystalcrystalcrystal");
  const std::vector<Mapping> mappings = target->mappings();
  const auto code = std::find_if(mappings.begin(), mappings.end(), [&](const Mapping& each) {
    return each.start <= entry && entry < each.end;
  });
  REQUIRE(code != mappings.end());
  CHECK(target->open_mapped_file(*code));
  size_t threads = 1;
  target->while_stopped([&](const std::vector<Thread>& all) { threads = all.size(); });
  CHECK(threads == 0);
  CHECK_THROWS_WITH(target->make_copy(launcher), doctest::Contains("has exited"));
  target.reset();
  CHECK(launcher.warnings.empty());
  CHECK(children_of(getpid()).empty());
}

TEST_CASE("a started program is held until it is let run, and can be read after its exit") {
  check_held_then_readable(
      ruby("kept = 'crystal' * 3; puts [kept].pack('p').unpack1('Q'); exit!(7)"), "libruby");
  check_held_then_readable({crystal_program("exiting")}, "libgc");
  check_held_then_readable({crystal_program("exiting", {"--static"})}, "exiting");
}

TEST_CASE("a started program inherits no signal state, descriptor or child") {
  const auto earlier = std::signal(SIGHUP, SIG_IGN);
  Launcher launcher;
  auto target = launcher.start({"grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"});
  std::signal(SIGHUP, earlier);
  launcher.run_to_end(*target);
  CHECK(launcher.said() == "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");

  target = launcher.start({"ls", "/proc/self/fd"});
  CHECK(children_of(target->pid()).empty());
  launcher.run_to_end(*target);
  CHECK(launcher.said() == "0\n1\n2\n3\n");  // the last is the listing's own
}

TEST_CASE("a started program that outlasts the command gets SIGTERM, unless it never ran") {
  Launcher launcher;
  const Words patient = ruby("trap('TERM') { puts 'term'; exit }; puts 'ready'; sleep");
  launcher.start(patient);
  CHECK(launcher.said() + launcher.warnings == "");

  auto target = launcher.start(patient);
  const Sampler until_ready{1ms, false, [&] { return launcher.said().empty(); }};
  CHECK(target->run_with(until_ready, 60s, launcher).end == End::kDone);
  target.reset();
  CHECK(launcher.said() == "ready\nterm\n");
  CHECK_CONTAINS(launcher.warnings, "SIGTERM");
  CHECK(children_of(getpid()).empty());
}

TEST_CASE("a started program's death by a signal is told, and so is an exec") {
  Launcher launcher;
  auto target = launcher.start(ruby("Process.kill('KILL', $$); sleep"));
  CHECK(launcher.run_to_end(*target) == End::kExited);
  CHECK(target->exit_status() == 128 + SIGKILL);

  target = launcher.start({"env", "sleep", "600"});
  CHECK_FALSE(target->has_execed());
  CHECK(launcher.run_to_end(*target) == End::kExited);
  CHECK(target->has_execed());
  CHECK_FALSE(target->exit_status());
  CHECK_THROWS_WITH(target->open_injector(launcher), doctest::Contains("another program"));
}

TEST_CASE("if biopsy dies, a held program runs on and its holder goes") {
  const Scratch scratch;
  const int starter = fork();
  if (starter == 0) {
    Monitor silent;
    const Child child({{"touch", scratch.path("ran")}}, silent);
    scratch.write("holder", std::to_string(child.holder()));
    raise(SIGKILL);
  }
  waitpid(starter, nullptr, 0);
  const int holder = std::stoi(read_file(scratch.path("holder")));
  wait_until("the program to run", [&] { return access(scratch.path("ran").c_str(), F_OK) == 0; });
  wait_until("the holder to go", [&] { return !proc::is_alive(holder); });
}

TEST_CASE("a program that cannot be started is refused with the cause") {
  using doctest::Contains;
  Launcher launcher;
  const Scratch scratch;
  CHECK_THROWS_WITH(launcher.start({scratch.path("absent")}), Contains("no such file"));
  CHECK_THROWS_WITH(launcher.start({scratch.write("text", "")}), Contains("permission denied"));

  std::string needy = read_file("/usr/bin/true");
  needy.replace(needy.find("libc.so.6"), 4, "libQ");
  chmod(scratch.write("needy", needy).c_str(), 0700);
  CHECK_THROWS_WITH(launcher.start({scratch.path("needy")}), Contains("status 127"));
  CHECK_CONTAINS(launcher.said(), "libQ.so.6");
  CHECK(children_of(getpid()).empty());
}

TEST_CASE("-- names a program only for a command that takes one") {
  Command command{.name = "try", .most_operands = 2};
  CHECK(Arguments(command, {"--", "a", "--json"}).operands() == Words{"a", "--json"});
  command.takes_program = true;
  const Arguments arguments(command, {"x", "--", "a", "--", "--help"});
  CHECK(arguments.operands() == Words{"x"});
  CHECK(arguments.program() == Words{"a", "--", "--help"});
  CHECK_THROWS_AS(Arguments(command, {"--"}), UsageError);
  CHECK_CONTAINS(describe_command(command), "[-- PROGRAM [ARGS]]");
}

}  // namespace
}  // namespace biopsy::test
