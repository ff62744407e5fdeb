#pragma once

#include <memory>

#include "base/monitor.h"
#include "base/output_file.h"
#include "commands/arguments.h"
#include "commands/front_end.h"

namespace biopsy {

// Everything that one run of one command works with.
class Invocation {
 public:
  Invocation(const Arguments& arguments, FrontEnd& front_end, Monitor& monitor)
      : arguments_(arguments), front_end_(front_end), monitor_(monitor) {}

  const Arguments& arguments() const { return arguments_; }
  Monitor& monitor() const { return monitor_; }

  // The process named by --pid, or else the debugger's.
  std::unique_ptr<Target> open_target() const;

  // Obeys --force.
  std::unique_ptr<OutputFile> create_file(const std::string& path) const;

 private:
  const Arguments& arguments_;
  FrontEnd& front_end_;
  Monitor& monitor_;
};

}  // namespace biopsy
