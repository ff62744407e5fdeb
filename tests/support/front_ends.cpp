#include "support/front_ends.h"

#include <dlfcn.h>

#include <csignal>
#include <stdexcept>

#include "base/text.h"
#include "support/environment.h"

namespace biopsy::test {
namespace {

constexpr std::string_view kMark = "@@next@@";

// A sanitized plugin needs its runtime to be the debugger's first library.
Words environment_for_plugin(Front debugger) {
  Words words{"env", "DEBUGINFOD_URLS="};
  std::vector<std::string> preloaded;
  Dl_info sanitizer{};
  if (const void* symbol = dlsym(RTLD_DEFAULT, "__asan_init"); dladdr(symbol, &sanitizer) != 0) {
    preloaded = {sanitizer.dli_fname, "libstdc++.so.6", build_path("libsanitizer_first.so")};
    words.emplace_back("ASAN_OPTIONS=detect_leaks=0:allow_user_poisoning=0");
  }
  if (debugger == Front::kGdb) preloaded.push_back(build_path("librefuse_vector_writes.so"));
  words.push_back("LD_PRELOAD=" + join(preloaded, " "));
  return words;
}

// A Process may be silent for as long as a compiler needs, which is far too long for a debugger.
std::string printed_by(Front debugger, const std::string& program, const Words& arguments) {
  const std::string seconds = "120";
  Words words{"sh", "-c", "exec timeout --foreground -s KILL " + seconds + R"( "$@" 2>&1)", "sh"};
  words.insert(words.end(), {"setpriv", "--pdeathsig", "KILL"});
  for (const std::string& word : debugger_words(debugger, program)) words.push_back(word);
  words.insert(words.end(), arguments.begin(), arguments.end());
  const Outcome outcome = run(words);
  if (outcome.exit_code == 128 + SIGKILL) {
    throw std::runtime_error(name_of(debugger) + " was killed, or had not ended after " + seconds +
                             " s. It printed: " + outcome.out);
  }
  return outcome.out;
}

std::string output_of_lldb(int pid, const Words& lines, const std::string& program) {
  const std::string mark = "platform shell echo " + std::string(kMark) + "\n";
  std::string script = pid == 0 ? "" : "process attach -p " + std::to_string(pid) + "\n";
  for (const std::string& line : lines) script += mark + line + "\n";
  script += mark + (pid == 0 ? "" : "process detach\n");

  const Scratch scratch;
  return printed_by(Front::kLldb, program,
                    {"--batch", "-o", "settings set interpreter.echo-commands false", "-o",
                     "command source -e false -c false " + scratch.write("lines", script)});
}

std::string output_of_gdb(int pid, const Words& lines, const std::string& program) {
  const std::string mark = "echo " + std::string(kMark) + "\\n";
  Words words{"-batch"};
  if (pid != 0) words.insert(words.end(), {"-ex", "attach " + std::to_string(pid)});
  for (const std::string& line : lines) words.insert(words.end(), {"-ex", mark, "-ex", line});
  words.insert(words.end(), {"-ex", mark});
  return printed_by(Front::kGdb, program, words);
}

}  // namespace

std::string name_of(Front front) {
  return front == Front::kShell ? "shell" : front == Front::kLldb ? "lldb" : "gdb";
}

Words debugger_words(Front debugger, const std::string& program) {
  Words words = environment_for_plugin(debugger);
  if (debugger == Front::kLldb) {
    words.insert(words.end(), {program.empty() ? "lldb-19" : program, "--no-lldbinit", "-O",
                               "plugin load " + build_path("libbiopsy-lldb.so")});
  } else {
    words.insert(words.end(), {program.empty() ? "gdb" : program, "-q", "-nx", "-iex",
                               "source " + build_path("biopsy-gdb.py")});
  }
  return words;
}

std::vector<Outcome> run_in_debugger(Front debugger, int pid, const Words& lines,
                                     const std::string& program) {
  const std::string output = debugger == Front::kLldb ? output_of_lldb(pid, lines, program)
                                                      : output_of_gdb(pid, lines, program);
  std::vector<Outcome> outcomes;
  std::string text;
  bool begun = false;
  for (size_t start = 0, end = 0; (end = output.find('\n', start)) != output.npos;
       start = end + 1) {
    const std::string line = output.substr(start, end + 1 - start);
    if (trim(line) != kMark) {
      text += line;
      continue;
    }
    bool failed = false;
    for (const std::string_view each : split(text, '\n')) {
      failed = failed || each.starts_with("error: ") ||
               (each.starts_with("biopsy: ") && !each.starts_with("biopsy: warning"));
    }
    if (std::exchange(begun, true)) outcomes.push_back({failed ? 1 : 0, text, ""});
    text.clear();
  }
  if (outcomes.size() != lines.size()) {
    throw std::runtime_error(name_of(debugger) + " did not run every line: " + output);
  }
  return outcomes;
}

Outcome run_in(Front front, int pid, const std::string& line) {
  if (front != Front::kShell) return run_in_debugger(front, pid, {line}).front();
  return run(
      {"sh", "-c", "exec \"$0\" " + line + " -p " + std::to_string(pid), build_path("biopsy")});
}

}  // namespace biopsy::test
