#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <string>

#include "commands/cli/arguments.h"
#include "commands/help/help.h"
#include "support/cgroup.h"
#include "support/environment.h"
#include "support/front_ends.h"
#include "support/process.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {
namespace {

namespace fs = std::filesystem;

void check_main_job(const std::string& prefix) {
  const Scratch work;
  const Words installed{"env", "-C", work.path(), "DEBUGINFOD_URLS=", prefix + "/bin/biopsy"};
  RubyHolder ruby("asleep");
  const std::string pid = ruby.pid_text();
  CHECK(output_of(installed + Words{"init", "gdb"}) ==
        "source " + fs::canonical(prefix).string() + "/lib/biopsy/biopsy-gdb.py\n");

  output_of(installed + Words{"heap", "dump", "shell.json", "-p", pid});
  output_of(installed + Words{"heap", "summary", "shell.json", "-o", "shell-summary.json"});
  output_of(installed + Words{"gdb", "-nx", "-batch", "-p", pid, "-ex", "heap dump gdb.json", "-ex",
                              "heap summary gdb.json -o gdb-summary.json"});
  output_of(installed + Words{"lldb", "-x", "-b", "-p", pid, "-o", "heap dump lldb.json", "-o",
                              "heap summary lldb.json -o lldb-summary.json", "-o", "detach"});
  for (const Front front : kFronts) {
    const std::string name = name_of(front);
    CHECK_CONTAINS(read_file(work.path(name + "-summary.json")), "\"objects\"");
    check_holdings(biopsy_json({"heap", "summary", work.path(name + ".json")}));
  }
  ruby.check_undisturbed();
}

// Types each line into an interactive shell on a terminal, where biopsy only shows its arguments.
void check_completion(const std::string& shell, const std::string& setup) {
  const Scratch work;
  work.write("evidence.json", "");
  const std::string shown =
      output_of({"env", "-C", work.path(), "HOME=" + work.path(), "TERM=xterm", "SHELL=/bin/sh",
                 "script", "-qc", shell, "/dev/null"},
                setup + "\nbiopsy() { echo \"<$*>\"; }\n" +
                    "biopsy hea\tsum\tevid\t--form\tmark\t\n"
                    "biopsy fibers sel\t\n"
                    "biopsy fibers --fail\t\n"
                    "biopsy help doc\t\n"
                    "biopsy compl\tz\t\n"
                    "biopsy doctor -o evid\t\n"
                    "exit\n");
  for (const char* line :
       {"<heap summary evidence.json --format markdown>", "<fibers select>", "<fibers --fail-on>",
        "<help doctor>", "<completion zsh>", "<doctor -o evidence.json>"}) {
    CHECK_CONTAINS(shown, line);
  }
}

const std::string& debian_package() {
  static const Scratch scratch;
  static const std::string package = [] {
    output_of({"cpack", "--config", build_path("CPackConfig.cmake"), "-B", scratch.path()});
    const Words names = scratch.names();
    return scratch.path(
        *std::ranges::find_if(names, [](auto& name) { return name.ends_with(".deb"); }));
  }();
  return package;
}

TEST_CASE("an installed prefix works after it was moved") {
  const Scratch scratch;
  output_of({"cmake", "--install", build_path(""), "--prefix", scratch.path("first")});
  fs::rename(scratch.path("first"), scratch.path("Ann's tools"));
  check_main_job(scratch.path("Ann's tools"));
}

TEST_CASE("the Debian package needs libraries, suggests debuggers, and works") {
  const Scratch scratch;
  const std::string package = debian_package();
  const std::string depends = output_of({"dpkg-deb", "-f", package, "Depends"});
  for (const char* library : {"libc6 (>= ", "libdw1", "libunwind8"}) {
    CHECK_CONTAINS(depends, library);
  }
  CHECK_FALSE(contains(depends, "lldb"));
  CHECK(output_of({"dpkg-deb", "-f", package, "Suggests"}) == "gdb, lldb-19\n");

  output_of({"dpkg-deb", "-x", package, scratch.path("root")});
  const std::string share = scratch.path("root/usr/share/");
  check_main_job(scratch.path("root/usr"));
  CHECK_CONTAINS(read_file(share + "doc/biopsy/copyright"), "==== libsimdjson");
  check_completion("bash --norc -i", "source " + share + "bash-completion/completions/biopsy");
  check_completion(
      "zsh -f -i",
      "fpath=(" + share + "zsh/vendor-completions $fpath); autoload compinit; compinit -uD");

  const Outcome page = run({"env", "MANWIDTH=80", "LC_ALL=C.UTF-8", "man", "--warnings=w", "-l",
                            share + "man/man1/biopsy.1"});
  CHECK(page.err == "");
  for (const Command& command : command_table()) {
    CHECK_CONTAINS(page.out, "biopsy " + std::string(command.name));
    for (const Option& option : options_of(command)) CHECK_CONTAINS(page.out, spellings(option));
  }
}

TEST_CASE("the package installs in a fresh Debian 13, and dumps a heap there") {
  const auto fresh = installed("debian-13");
  if (!fresh) return;
  if (geteuid() != 0) return skip("a chroot needs root");
  const Scratch scratch;
  const std::string root = scratch.path("root");
  output_of({"cp", "-a", *fresh, root});
  const auto inside = [&](const std::string& script) {
    return output_of(
        {"unshare", "--mount", "--pid", "--fork", "--mount-proc=" + root + "/proc", "sh", "-c",
         R"(for part in dev sys; do mount --rbind /$part "$0/$part"; done; exec chroot "$0" sh -ec "$1")",
         root, script});
  };

  // That suite's apt works out what the package needs, which is then unpacked as the root was.
  const std::string apt = scratch.path("apt");
  output_of({source_path("scripts/apt-of"), apt, "trixie", "install", "-y", "--download-only",
             "--no-install-recommends", debian_package()});
  output_of({"sh", "-ec", R"(for deb in "$1"/archives/*.deb "$2"; do
               dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink -C "$0"; done)",
             root, apt, debian_package()});
  fs::copy_file(source_path("tests/programs/holder.rb"), root + "/holder.rb");
  check_holdings(
      Json::parse(inside(R"(mkfifo /ready; ruby /holder.rb asleep >/ready & read -r _ </ready
      biopsy heap dump /heap.json -p $! --max-pause 10s >&2; biopsy heap summary /heap.json --json)")));
}

TEST_CASE("a debugger gets its arguments untouched, and a missing one is named") {
  const Scratch scratch;
  const Words words{"env", "PATH=" + scratch.path(), build_path("biopsy"), "lldb", "--help", "a b",
                    ""};
  const Outcome missing = run(words);
  CHECK(missing.exit_code == 1);
  CHECK_CONTAINS(missing.err, "there is no lldb on PATH");

  fs::permissions(scratch.write("lldb", "#!/bin/sh\nshift 2; printf '<%s>' \"$@\"; exit 7\n"),
                  fs::perms::owner_all);
  const Outcome found = run(words);
  CHECK(found.exit_code == 7);
  CHECK(found.out == "<--help><a b><>");
}

TEST_CASE("the shell's own words have help, and refuse what they do not take") {
  for (const ShellWord& word : kShellWords) {
    const std::string name(word.name);
    CHECK_CONTAINS(biopsy({"help"}).out, "\n  " + name + " ");
    CHECK_CONTAINS(biopsy({"help", name}).out, "Usage: biopsy " + name);
  }
  CHECK_CONTAINS(biopsy({"init"}).out, "# in ~/.lldbinit\nplugin load ");
  for (const Words& wrong : {Words{"init", "vim"}, Words{"completion"}, Words{"manual", "x"}}) {
    CHECK(biopsy(wrong).exit_code == 2);
  }
  CHECK_CONTAINS(run_in_debugger(Front::kGdb, 0, {"manual"}).front().out, "Undefined command");
}

TEST_CASE("the single executable works in an empty root") {
  if (geteuid() != 0 || run({"unshare", "--mount", "true"}).exit_code != 0) {
    skip("a chroot with /proc needs root and a mount namespace");
    return;
  }
  const Scratch root;
  fs::copy_file(build_path("standalone/biopsy"), root.path("biopsy"));
  fs::create_directory(root.path("proc"));
  RubyHolder ruby("asleep");
  output_of({"unshare", "--mount", "--mount-proc=" + root.path("proc"), "chroot", root.path(),
             "/biopsy", "heap", "dump", "heap.json", "-p", ruby.pid_text()});
  ruby.check_undisturbed();
  check_holdings(biopsy_json({"heap", "summary", root.path("heap.json")}));

  // Reading a file does not even need /proc.
  const Words before = root.names();
  const Words inside{"chroot", root.path(), "/biopsy", "heap", "summary", "--json"};
  CHECK_CONTAINS(output_of(inside + Words{"heap.json"}), "\"objects\"");
  CHECK_CONTAINS(run(inside + Words{"absent.json"}).err, "no such file");
  CHECK(root.names() == before);
}

TEST_CASE("the single executable gets no process killed, however little memory is left") {
  bool has_dumped = false;
  for (const uint64_t spare_mib : {4, 10, 14, 18, 24, 30, 36, 44, 60, 100}) {
    INFO(spare_mib, " MiB");
    const Cgroup cgroup("memory");
    if (!cgroup) return;
    const Scratch scratch;
    RubyHolder ruby("asleep", cgroup.enter() + Words{"/usr/bin/ruby"});
    const uint64_t used = std::stoull(status_of(ruby.pid(), "RssAnon")) << 10;
    REQUIRE(cgroup.limit_memory(used + (spare_mib << 20)));
    const Outcome outcome =
        run(cgroup.enter() + Words{build_path("standalone/biopsy"), "heap", "dump",
                                   scratch.path("heap.json"), "-p", ruby.pid_text()});
    has_dumped = outcome.exit_code == 0;
    CHECK_MESSAGE((has_dumped || outcome.exit_code == 1), outcome.err);
    CHECK(cgroup.oom_kills() == 0);
    ruby.check_undisturbed();
  }
  CHECK(has_dumped);
}

TEST_CASE("the single executable ignores the loader's variables, and hands them on") {
  const Scratch scratch;
  const Words environment{"env", "-i", "A=1", "LD_LIBRARY_PATH=/absent", "LD_BIND_NOW=1"};
  const Words program{"/usr/bin/ruby", "--disable-gems", "-e",
                      "File.write(ARGV[0], ENV.inspect); sleep 0.3", scratch.path("seen")};
  const std::string single = build_path("standalone/biopsy");
  run(environment + Words{single, "profile", "--"} + program);
  const std::string seen = read_file(scratch.path("seen"));
  output_of(environment + program);
  CHECK(seen == read_file(scratch.path("seen")));

  CHECK(run({"env", "LD_PRELOAD=/absent.so", single, "--version"}).err == "");
  CHECK_CONTAINS(run({single, "lldb"}).err,
                 "there is no libbiopsy-lldb.so in " + build_path("standalone"));
}

TEST_CASE("the single executable brings the gdb plugin and the licences, and leaves nothing") {
  const Scratch scratch;
  const std::string single = scratch.path("biopsy");
  fs::copy_file(build_path("standalone/biopsy"), single);
  RubyHolder ruby("asleep");
  const std::string said = output_of(
      {"env", "DEBUGINFOD_URLS=", single, "gdb", "-nx", "-batch", "-p", ruby.pid_text(), "-ex",
       "heap dump " + scratch.path("heap.json"), "-ex",
       "python print(*[line for line in open('/proc/self/maps') if 'libsimdjson' in line][:1])"});
  check_holdings(biopsy_json({"heap", "summary", scratch.path("heap.json")}));
  ruby.check_undisturbed();

  const size_t end = said.find("/lib/libsimdjson");
  REQUIRE_MESSAGE(end != said.npos, said);
  const size_t start = said.rfind(' ', end) + 1;
  CHECK_CONTAINS(said.substr(start, end - start), "/biopsy-");
  wait_until("the folder has gone", [&] { return !fs::exists(said.substr(start, end - start)); });
  CHECK_CONTAINS(output_of({single, "licences"}), "GNU LESSER GENERAL PUBLIC LICENSE");
}

// As `kubectl debug --target` starts one: its own root and cgroup namespace, and the target's pids.
TEST_CASE("the single executable dumps a heap from a sidecar with an empty root") {
  if (geteuid() != 0) return skip("runc needs root");
  const Scratch bundle;
  fs::create_directories(bundle.path("root"));
  fs::copy_file(build_path("standalone/biopsy"), bundle.path("root/biopsy"));
  const std::string program =
      bundle.write("holder.rb", read_file(source_path("tests/programs/holder.rb")));
  fs::permissions(bundle.path(), fs::perms::others_exec, fs::perm_options::add);
  Process service({"unshare", "--pid", "--fork", "--kill-child", "setpriv", "--reuid=65534",
                   "--regid=65534", "--clear-groups", "--pdeathsig=KILL", "/usr/bin/ruby", program,
                   "io"});
  service.wait_for("ready");
  const std::string pid = std::to_string(children_of(service.pid()).at(0));

  const auto sidecar = [&](const std::string& capabilities) {
    bundle.write("config.json", R"({"ociVersion": "1.0.2", "root": {"path": "root"},
      "process": {"cwd": "/", "args": ["/biopsy", "heap", "dump", "/heap.json", "-p", "1", "--max-pause", "10s"],
        "capabilities": {"bounding": )" +
                                    capabilities + R"(, "permitted": )" + capabilities +
                                    R"(, "effective": )" + capabilities + R"(}},
      "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"},
                 {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                 {"destination": "/sys/fs/cgroup", "type": "cgroup", "source": "cgroup", "options": ["ro"]}],
      "linux": {"namespaces": [{"type": "mount"}, {"type": "cgroup"},
                               {"type": "pid", "path": "/proc/)" +
                                    pid + R"(/ns/pid"}]}})");
    return run({"runc", "--root", bundle.path("state"), "run", "--bundle", bundle.path(),
                "biopsy-test-" + pid});
  };
  CHECK_CONTAINS(sidecar(R"(["CAP_SYS_PTRACE"])").err, "CAP_DAC_OVERRIDE");
  const Outcome dumped = sidecar(R"(["CAP_SYS_PTRACE", "CAP_DAC_OVERRIDE"])");
  REQUIRE_MESSAGE(dumped.exit_code == 0, dumped.err);
  check_holdings(biopsy_json({"heap", "summary", bundle.path("root/heap.json")}));
}

}  // namespace
}  // namespace biopsy::test
