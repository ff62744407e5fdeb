#include "attach/cli/plugins.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "attach/budgets/headroom.h"
#include "attach/cli/carried_files.h"
#include "attach/cli/own_folder.h"
#include "attach/procfs/proc.h"
#include "base/error.h"
#include "base/numbers.h"

namespace biopsy {

std::vector<Plugin> plugins() {
  constexpr int kNewestSought = 40;
  std::vector<std::string> lldbs;
  for (int release = kNewestSought; release >= kOldestLldb; --release) {
    lldbs.push_back(fmt::format("lldb-{}", release));
  }
  lldbs.emplace_back("lldb");
  return {{"gdb", "gdb", "gdb", {"gdb"}, "-iex", "source", "biopsy-gdb.py", 192 << 20},
          {"LLDB", "lldb", "lldb-19", lldbs, "-O", "plugin load", "libbiopsy-lldb.so", 384 << 20,
           true}};
}

std::string Plugin::load_line(const std::string& folder) const {
  if (folder.empty()) {
    throw Error(fmt::format("cannot find {} without /proc.", file),
                "Run: mount -t proc proc /proc");
  }
  const std::string path = folder + file;
  if (access(path.c_str(), R_OK) != 0) {
    throw Error(fmt::format("there is no {} in {}", file, folder),
                "Install the package, or run scripts/build. The shell commands work without it.");
  }
  if (!splits_words || path.find_first_of(" \t'\"`\\") == std::string::npos) {
    return command + " " + path;
  }
  std::string line = command + " '";
  for (const char each : path) line += each == '\'' ? R"('"'"')" : std::string(1, each);
  return line + "'";
}

void Plugin::start(const std::vector<std::string>& arguments) const {
  // What a debugger takes is beyond any budget of ours, and the target may share the limit.
  const Headroom::Reading free = Headroom(getpid()).read_cgroups();
  if (free.bytes < usual_bytes) {
    throw Error(fmt::format("{} may need {}, and only {} is free {}.", debugger,
                            format_bytes(usual_bytes), format_bytes(free.bytes), free.where),
                "Use the same commands here with -p PID, which need far less, or run the debugger "
                "on the host.");
  }
  const std::string line = load_line(is_carried(file) ? unpack_plugin() : own_folder());
  if (free.bytes != UINT64_MAX) proc::set_oom_score(getpid(), "1000");
  for (const std::string& program : programs) {
    std::vector<const char*> words{program.c_str(), early_option.c_str(), line.c_str()};
    for (const std::string& argument : arguments) words.push_back(argument.c_str());
    words.push_back(nullptr);
    execvp(program.c_str(), const_cast<char* const*>(words.data()));
    if (errno != ENOENT) {
      throw Error(fmt::format("cannot start {}: {}.", program, describe_errno(errno)));
    }
  }
  throw Error(
      fmt::format("there is no {} on PATH.", word),
      fmt::format("Run: apt install {}. Or use the same commands here, with -p PID.", package));
}

}  // namespace biopsy
