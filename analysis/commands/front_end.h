#pragma once

#include <memory>
#include <string_view>

#include "target/target.h"

namespace biopsy {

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
};

}  // namespace biopsy
