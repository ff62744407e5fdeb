#include <fmt/core.h>

#include <string>

#include "base/text.h"
#include "commands/cli/shared_options.h"
#include "commands/help/help.h"
#include "commands/help/shell_words.h"

namespace biopsy {
namespace {

constexpr std::string_view kOpening =
    ".TH BIOPSY 1 \"\" \"biopsy " BIOPSY_VERSION R"(" "User Commands"
.nh
.ad l
.SH NAME
biopsy \- inspect a running Ruby or Crystal process
.SH SYNOPSIS
.B biopsy
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
biopsy shows what holds the memory of a process, which of its fibers are stuck, and where its
time goes. Nothing has to be loaded beforehand. The same commands work in gdb and LLDB.
)";

constexpr std::string_view kClosing = R"(.SH EXIT STATUS
.TP
0
done
.TP
1
failed or cancelled; the message names the cause and the next step
.TP
2
wrong usage
.TP
3
a \-\-fail\-on condition was found
.SH SEE ALSO
.BR gdb (1),
.BR lldb (1),
and the pages in share/doc/biopsy under the installation's prefix.
)";

// One line of text, without the typography that would spoil a pasted command.
std::string roff_line(std::string_view text) {
  std::string line = "\\&";
  for (const char each : text) {
    switch (each) {
      case '\\':
        line += "\\e";
        break;
      case '-':
        line += "\\-";
        break;
      case '\'':
        line += "\\(aq";
        break;
      case '"':
        line += "\\(dq";
        break;
      case '`':
        line += "\\(ga";
        break;
      case '~':
        line += "\\(ti";
        break;
      case '^':
        line += "\\(ha";
        break;
      default:
        line += each;
    }
  }
  return line + "\n";
}

// Indented lines are examples, and keep their shape.
std::string section(std::string_view usage, std::string_view details) {
  std::string text = ".SS " + roff_line(usage);
  for (details = trim(details); !details.empty();) {
    const std::string_view line = details.substr(0, details.find('\n'));
    details.remove_prefix(line.size() + (line.size() < details.size() ? 1 : 0));
    text += line.empty()     ? ".PP\n"
            : line[0] == ' ' ? ".nf\n" + roff_line(line) + ".fi\n"
                             : roff_line(line);
  }
  return text;
}

std::string item(const Option& option, std::string_view help) {
  return fmt::format(".TP\n.B {}{}", roff_line(spellings(option)), roff_line(help));
}

}  // namespace

std::string manual_page() {
  std::string page = std::string(kOpening) + ".SH OPTIONS\nEvery command takes these.\n";
  for (const Option& option : options::kUniversal) {
    if (option.name != options::kFormat.name) page += item(option, option.help);
  }
  page += ".SH COMMANDS\n";
  for (const Command& command : command_table()) {
    page += section(usage_of(command), command.details);
    for (const Option& option : command.options) page += item(option, option.help);
    page += item(options::kFormat, help_of(options::kFormat, command));
  }
  page += ".SH IN THE SHELL ONLY\n";
  for (const ShellWord& word : kShellWords) page += section(usage_of(word), word.details);
  return page + std::string(kClosing);
}

}  // namespace biopsy
