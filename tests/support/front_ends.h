#pragma once

#include <string>
#include <vector>

#include "support/process.h"

namespace biopsy::test {

enum class Front { kShell, kLldb, kGdb };
inline constexpr Front kDebuggers[] = {Front::kLldb, Front::kGdb};
inline constexpr Front kFronts[] = {Front::kShell, Front::kLldb, Front::kGdb};

std::string name_of(Front front);

// The words that start a debugger with biopsy loaded; Debian's, unless `program` is another.
Words debugger_words(Front debugger, const std::string& program = "");

// Types `lines` into one debugger, attached to `pid` unless that is 0, and then detaches. Gives
// what each line printed, both streams together in `out`; `exit_code` is 1 where the line failed.
std::vector<Outcome> run_in_debugger(Front debugger, int pid, const Words& lines,
                                     const std::string& program = "");

// One command line on the process `pid`; the shell gets "-p PID" added.
Outcome run_in(Front front, int pid, const std::string& line);

}  // namespace biopsy::test
