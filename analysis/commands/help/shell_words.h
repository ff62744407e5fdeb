#pragma once

#include <string>
#include <string_view>

namespace biopsy {

// A first word that only the executable takes. It is not in the table, so no debugger has it.
struct ShellWord {
  std::string_view name;
  std::string_view operands;
  std::string_view summary;
  std::string_view details;
  std::string_view choices;  // for its one operand, between blanks
};

inline constexpr ShellWord kShellWords[] = {
    {"gdb", "[ARGS]", "start gdb with the plugin loaded", R"(
Starts gdb with biopsy's commands. Every argument goes to gdb as it is.

  biopsy gdb -p 4242)"},
    {"lldb", "[ARGS]", "start LLDB with the plugin loaded", R"(
Starts the newest lldb-NN on PATH, or else lldb, with biopsy's commands. Every
argument goes to LLDB as it is.

  biopsy lldb -p 4242)"},
    {"init", "[gdb|lldb]", "print the line for .gdbinit or .lldbinit", R"(
Prints the line that loads the plugin whenever the debugger starts.

  biopsy init gdb >> ~/.gdbinit)",
     "gdb lldb"},
    {"completion", "bash|zsh", "print a shell's completion script", R"(
Prints the script that completes commands, options and their values.

  source <(biopsy completion bash))",
     "bash zsh"},
    {"manual", "", "print the man page", R"(
Prints the source of the man page.

  biopsy manual | man -l -)"},
    {"reference", "", "print every option and JSON key", R"(
Prints the reference, in Markdown.

  biopsy reference | less)"},
    {"licences", "", "print the licences of the libraries inside", R"(
Prints the terms of the libraries that this package or single executable holds.

  biopsy licences | less)"},
};

std::string manual_page();
std::string reference_page();
std::string bash_completion();
std::string zsh_completion();

}  // namespace biopsy
