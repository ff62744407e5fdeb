#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/cli/front_end.h"
#include "commands/cli/workspace.h"
#include "runtime/runtime.h"

namespace biopsy {

enum class ExitCode { kDone = 0, kFailed = 1, kWrongUsage = 2, kConditionFound = 3 };

// The way in for every front end: runs command lines, and reports their failures itself.
class Session {
 public:
  explicit Session(Runtimes runtimes) : runtimes_(std::move(runtimes)) {}

  ExitCode run(FrontEnd& front_end, const std::vector<std::string>& words) noexcept;

  // For debuggers, where no shell has expanded "~/" or, for a line, split the words.
  ExitCode run_unexpanded(FrontEnd& front_end, const std::vector<std::string>& words) noexcept;
  ExitCode run_line(FrontEnd& front_end, std::string_view line) noexcept;

  const Runtimes& runtimes() const { return runtimes_; }
  Workspace& workspace() { return workspace_; }

 private:
  ExitCode dispatch(FrontEnd& front_end, std::vector<std::string> words);

  Runtimes runtimes_;
  Workspace workspace_;
};

// Runs `work`, and tells the user of whatever it throws.
ExitCode report_failures(FrontEnd& front_end, const std::function<ExitCode()>& work) noexcept;

// A first word of the table, which a debugger may offer without the "biopsy" before it.
struct CommandGroup {
  std::string word;
  std::string help;
};
std::vector<CommandGroup> command_groups();

}  // namespace biopsy
