#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace biopsy {

inline constexpr int kOldestLldb = 16;

// A debugger, and how it is given our plugin.
struct Plugin {
  std::string debugger;  // for people: "LLDB"
  std::string word;      // on our command line: "lldb"
  std::string package;
  std::vector<std::string> programs;  // the best first
  std::string early_option;           // runs a command before any program is loaded
  std::string command;
  std::string file;
  uint64_t usual_bytes = 0;   // of memory, once it is attached
  bool splits_words = false;  // where the path may need quotes

  // Throws if the plugin is not in `folder`.
  std::string load_line(const std::string& folder) const;

  // Replaces this process with the debugger.
  [[noreturn]] void start(const std::vector<std::string>& arguments) const;
};

std::vector<Plugin> plugins();

}  // namespace biopsy
