#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/budget/budget.h"
#include "base/finding.h"
#include "target/target.h"

namespace biopsy {

// One stay of a debugger's process. Two are equal only if the program has not run in between.
struct ProcessStop {
  int pid = 0;
  uint64_t count = 0;

  bool operator==(const ProcessStop&) const = default;
};

struct CoreFiles {
  std::string core;
  std::string executable;  // empty for the one that the core names
  std::string sysroot;     // under which its other files lie; empty for this machine's own
};

struct Program {
  std::vector<std::string> words;
  bool prints_to_stderr = false;  // so that our own standard output can be parsed
};

// What the shell, LLDB or gdb supplies to a command. Called only on the thread that runs it.
class FrontEnd {
 public:
  enum class Stream {
    kResult,
    kMessage,   // why the command failed
    kProgress,  // warnings and the progress bar, which must not wait until the command ends
  };

  virtual ~FrontEnd() = default;

  virtual void print(Stream stream, std::string_view text) = 0;
  virtual bool is_terminal(Stream stream) const = 0;

  // Whether the user has pressed Ctrl-C.
  virtual bool interrupted() = 0;

  // The process that a debugger holds. Null in the shell, and in a debugger without one.
  virtual std::unique_ptr<Target> process_at_hand() = 0;

  virtual std::unique_ptr<Target> open_process(int pid) = 0;

  // Starts a program and holds it, with its libraries loaded, until it is first let run. If it
  // still runs when the target goes, it is ended, and `monitor` is told.
  virtual std::unique_ptr<Target> start_program(const Program& /*program*/, Monitor& /*monitor*/) {
    throw UsageError("a debugger starts programs itself, so leave out -- PROGRAM.",
                     "Use `start` in gdb, or `b main` and `run` in LLDB; then give the command.");
  }

  virtual std::unique_ptr<Target> open_core(const CoreFiles& files, Monitor& monitor) = 0;

  // The core that a debugger has loaded.
  virtual std::optional<CoreFiles> core_at_hand() { return std::nullopt; }

  // Makes a debugger show the stack that these registers lead to, until the program resumes.
  // Without any, goes back to the real one. The program is not changed.
  virtual void show_stack(const std::optional<Registers>& /*registers*/,
                          const std::string& /*name*/) {}

  virtual std::vector<Finding> examine_host() const = 0;

  // For one command.
  virtual std::unique_ptr<Budget> open_budget(const Safeguards& /*safeguards*/) {
    return std::make_unique<Budget>();
  }

  // A debugger has its own prompt, and runs many commands in one Session.
  virtual bool is_debugger() const { return false; }

  // Of process_at_hand().
  virtual std::optional<ProcessStop> process_stop() { return std::nullopt; }

  // The user's next line; nothing at the end of the input, and in a debugger.
  virtual std::optional<std::string> read_line(std::string_view /*prompt*/) { return std::nullopt; }
};

}  // namespace biopsy
