#include <lldb/API/SBCommandInterpreter.h>

#include <lldb/API/SBStringList.h>
#include <cstdio>

#include "attach/cli/plugins.h"
#include "attach/debugger/debugger_front_end.h"
#include "commands/cli/session.h"
#include "lldb_debugger.h"
#include "registry/registry.h"

namespace biopsy {
namespace {

// What the commands of one debugger share.
struct Shared {
  Session session{known_runtimes()};
  uint32_t own_stops = 0;
};

class LldbCommand : public lldb::SBCommandPluginInterface {
 public:
  LldbCommand(std::shared_ptr<Shared> shared, std::vector<std::string> first_words)
      : shared_(std::move(shared)), first_words_(std::move(first_words)) {}

  bool DoExecute(lldb::SBDebugger debugger, char** arguments,
                 lldb::SBCommandReturnObject& result) override {
    std::vector<std::string> words = first_words_;
    for (; arguments != nullptr && *arguments != nullptr; ++arguments)
      words.emplace_back(*arguments);
    LldbDebugger lldb(debugger, result, shared_->own_stops);
    DebuggerFrontEnd front_end(lldb);
    const bool done = shared_->session.run_unexpanded(front_end, words) == ExitCode::kDone;
    result.SetStatus(done ? lldb::eReturnStatusSuccessFinishResult : lldb::eReturnStatusFailed);
    return done;
  }

 private:
  std::shared_ptr<Shared> shared_;
  std::vector<std::string> first_words_;
};

// Whether the word is, or abbreviates, a command that LLDB or another extension has.
bool is_taken(lldb::SBCommandInterpreter& interpreter, const std::string& word) {
  lldb::SBCommandReturnObject resolved;
  interpreter.ResolveCommand(word.c_str(), resolved);
  return resolved.Succeeded();
}

void add_commands(lldb::SBDebugger& debugger) {
  lldb::SBCommandInterpreter interpreter = debugger.GetCommandInterpreter();
  const auto shared = std::make_shared<Shared>();
  const auto add = [&](const std::string& name, std::vector<std::string> first_words,
                       const std::string& help) {
    // LLDB owns the command. A null way to repeat it keeps a stray Enter from running it again.
    interpreter.AddCommand(name.c_str(), new LldbCommand(shared, std::move(first_words)),
                           help.c_str(), nullptr, nullptr);
  };
  add("biopsy", {}, "Inspect a Ruby or Crystal process. For the commands, type: biopsy help");
  lldb::SBCommandReturnObject ignored;
  interpreter.HandleCommand("command alias he help", ignored);  // "heap" would make it ambiguous
  for (const CommandGroup& group : command_groups()) {
    if (!is_taken(interpreter, group.word)) add(group.word, {group.word}, group.help);
  }
}

}  // namespace
}  // namespace biopsy

namespace lldb {

__attribute__((visibility("default"))) bool PluginInitialize(SBDebugger debugger);

bool PluginInitialize(SBDebugger debugger) {
  if (biopsy::lldb_release() < biopsy::kOldestLldb) {
    std::fprintf(stderr,
                 "biopsy: this is LLDB %d, and the plugin needs %d or later.\n"
                 "Use the same commands in the shell, with -p PID.\n",
                 biopsy::lldb_release(), biopsy::kOldestLldb);
    return false;
  }
  biopsy::add_commands(debugger);
  return true;
}

}  // namespace lldb
