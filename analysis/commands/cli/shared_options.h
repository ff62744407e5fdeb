#pragma once

#include "commands/command.h"

namespace biopsy::options {

// The same option, with the help and perhaps the aliases that fit one command.
constexpr Option reworded(Option option, std::string_view help, std::string_view aliases = {}) {
  option.help = help;
  if (!aliases.empty()) option.aliases = aliases;
  return option;
}

// Taken by the commands that list them.
inline constexpr Option kPid{"pid", Option::Kind::kNumber, "PID",
                             "the process to inspect; a debugger's own by default", "-p"};
inline constexpr Option kCore{"core", Option::Kind::kText, "FILE", "read a core file instead"};
inline constexpr Option kExecutable{"exe", Option::Kind::kText, "FILE",
                                    "the core's executable, if it is not where it was"};
inline constexpr Option kSysroot{"sysroot", Option::Kind::kText, "DIR",
                                 "a copy of the files of the machine that the core is from"};
inline constexpr Option kMaxPause{"max-pause", Option::Kind::kDuration, "TIME",
                                  "refuse if the expected pause is longer (100ms)"};
inline constexpr Option kSkipCheck{"skip-check", Option::Kind::kText, "NAME",
                                   "at your own risk, skip memory, limits, seccomp or jit"};
inline constexpr Option kLast{"last", Option::Kind::kFlag, "",
                              "in a debugger, the heap dump that was read last"};
inline constexpr Option kUnstripped{"symbols", Option::Kind::kText, "FILE",
                                    "the unstripped build of a stripped program or libruby"};
inline constexpr Option kCount{"count", Option::Kind::kNumber, "N", "how many rows to show", "-c"};
inline constexpr Option kRecordFor{"duration", Option::Kind::kDuration, "TIME",
                                   "how long to record; else until Ctrl-C or the program's exit",
                                   "-d"};
inline constexpr Option kChildren{"children", Option::Kind::kFlag, "",
                                  "its descendants too, with the outlier marked"};
inline constexpr Option kValues{"values", Option::Kind::kFlag, "", "show the program's own data"};
inline constexpr Option kRedact{"redact", Option::Kind::kFlag, "",
                                "leave out the contents of strings; their sizes stay"};

// Taken by every command.
inline constexpr Option kOutput{"output", Option::Kind::kText, "FILE",
                                "write the result to a file; its extension picks the format", "-o"};
inline constexpr Option kFormat{"format", Option::Kind::kText, "FORMAT", "one of"};
inline constexpr Option kJson{"json", Option::Kind::kFlag, "", "short for --format json"};
inline constexpr Option kForce{"force", Option::Kind::kFlag, "", "replace a file that exists"};
inline constexpr Option kTimeout{"timeout", Option::Kind::kDuration, "TIME",
                                 "give up after this long (30, 500ms, 2m)"};
inline constexpr Option kQuiet{"quiet", Option::Kind::kFlag, "", "no progress and no warnings",
                               "-q"};
inline constexpr Option kHelp{"help", Option::Kind::kFlag, "", "show this help", "-h"};

inline constexpr Option kUniversal[] = {kOutput, kFormat, kJson, kForce, kTimeout, kQuiet, kHelp};

}  // namespace biopsy::options
