#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include "runtime/runtime.h"

namespace biopsy {

// What a workflow needs of the command that runs it. For that command's thread only.
class WorkflowContext {
 public:
  virtual ~WorkflowContext() = default;

  virtual Monitor& monitor() const = 0;
  virtual const Runtimes& runtimes() const = 0;

  // A line on standard error that is not a warning. Obeys --quiet.
  virtual void tell(std::string_view message) const = 0;

  // For a pause that the command's report does not know of; it becomes the key "pause_ms".
  virtual void add_pause(Duration pause) = 0;

  // The process or core named by --pid or --core, the program after "--", or else the debugger's.
  virtual std::unique_ptr<Target> open_target() const = 0;
  virtual std::unique_ptr<Target> open_process(int pid) const = 0;

  // Says that a recording has begun, and how it ends.
  virtual void announce_recording(const Target& target, std::optional<Duration> duration) const = 0;
};

}  // namespace biopsy
