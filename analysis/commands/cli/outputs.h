#pragma once

#include <memory>
#include <vector>

#include "commands/cli/invocation.h"

namespace biopsy {

// Where a command's report goes, and in which formats. Made before the command runs, so that a bad
// format or path costs neither time nor a pause of the target.
class Outputs {
 public:
  Outputs(const Command& command, const Invocation& invocation);

  std::vector<Format> formats() const;

  // Also says on standard error which files it wrote.
  void deliver(const Report& report, const Invocation& invocation);

 private:
  struct File {
    Format format;
    std::unique_ptr<OutputFile> file;
  };

  std::optional<Format> printed_;  // nothing where a file takes the printout's place
  std::vector<File> files_;
};

// On a terminal, unless NO_COLOR is set.
Colour colour_for(const FrontEnd& front_end);

// "text, markdown, json, svg"
std::string format_names(const Command& command);

// Not even --force lets a report take the place of the evidence.
std::unique_ptr<OutputFile> create_output(const Invocation& invocation, const std::string& path);

}  // namespace biopsy
