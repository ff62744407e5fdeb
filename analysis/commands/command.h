#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "report/report.h"

namespace biopsy {

class Arguments;
class Invocation;

struct Option {
  enum class Kind { kFlag, kText, kNumber, kBytes, kDuration, kAddress };

  std::string_view name;  // without its dashes: "count"
  Kind kind = Kind::kFlag;
  std::string_view value_name;  // for help: "N"
  std::string_view help;
  std::string_view aliases;  // with their dashes: "-c,--lines"

  // Makes the option a spelling of --output that fixes the format, such as --dot FILE.
  std::optional<Format> writes;

  // Lets the value be left out, as in --watch[=TIME].
  std::string_view implied_value;
};

// One entry of the table that serves the shell, LLDB and gdb. Options that every command takes
// (--json, --output and so on) are not listed here.
struct Command {
  std::string_view name;      // "heap dump"
  std::string_view operands;  // for help: "[SOURCE] ADDRESS"
  size_t least_operands = 0;
  size_t most_operands = 0;
  std::string_view summary;  // one line
  std::string_view details;  // a paragraph and an example, wrapped at 80 columns
  std::vector<Option> options;
  std::string_view instead_of_children;  // the next step, where a user may expect --children
  std::vector<Format> exports;
  Format default_format = Format::kText;  // printed where no format and no file is asked for
  bool takes_program = false;             // "-- PROGRAM ARGS", which open_target() then starts
  // Whether it has to work where no memory is left, and so has no budget.
  bool (*is_exempt)(const Arguments&) = nullptr;
  std::unique_ptr<Report> (*run)(Invocation&) = nullptr;  // null if it did its own printing
};

const std::vector<Command>& command_table();

}  // namespace biopsy
