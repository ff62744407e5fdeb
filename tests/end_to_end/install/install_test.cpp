#include <doctest/doctest.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "commands/cli/arguments.h"
#include "commands/help/help.h"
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

TEST_CASE("an installed prefix works after it was moved") {
  const Scratch scratch;
  output_of({"cmake", "--install", build_path(""), "--prefix", scratch.path("first")});
  fs::rename(scratch.path("first"), scratch.path("Ann's tools"));
  check_main_job(scratch.path("Ann's tools"));
}

TEST_CASE("the Debian package needs libraries, suggests debuggers, and works") {
  const Scratch scratch;
  const std::string package = scratch.path("biopsy.deb");
  output_of({"cpack", "--config", build_path("CPackConfig.cmake"), "-B", scratch.path()});
  for (const std::string& name : scratch.names()) {
    if (name.ends_with(".deb")) fs::rename(scratch.path(name), package);
  }
  const std::string depends = output_of({"dpkg-deb", "-f", package, "Depends"});
  for (const char* library : {"libc6 (>= ", "libdw1", "libfmt", "libsimdjson", "libzydis"}) {
    CHECK_CONTAINS(depends, library);
  }
  CHECK_FALSE(contains(depends, "lldb"));
  CHECK(output_of({"dpkg-deb", "-f", package, "Suggests"}) == "gdb, lldb-19\n");

  output_of({"dpkg-deb", "-x", package, scratch.path("root")});
  const std::string share = scratch.path("root/usr/share/");
  check_main_job(scratch.path("root/usr"));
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

TEST_CASE("a debugger gets its arguments untouched, and a missing one is named") {
  const Scratch scratch;
  const Words words{"env", "PATH=" + scratch.path(), build_path("biopsy"), "lldb", "--help", "a b",
                    ""};
  const Outcome missing = run(words);
  CHECK(missing.exit_code == 1);
  CHECK_CONTAINS(missing.err, "there is no lldb-19 or lldb on PATH");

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
  CHECK_CONTAINS(run({single, "gdb"}).err,
                 "there is no biopsy-gdb.py in " + build_path("standalone"));
}

}  // namespace
}  // namespace biopsy::test
