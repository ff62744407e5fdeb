#include "workflows/leaks/trim.h"

#include "runtime/abilities.h"
#include "target/live_process.h"

namespace biopsy {

Trim trim_process(const WorkflowContext& context, Target& target, const std::string& symbols_file) {
  const LiveProcess& process = require_running(target, "malloc can be trimmed");
  const auto& trimmer = context.runtimes().detect(target).require<MallocTrimmer>(target);
  const MallocUse use = native::read_malloc(
      target, {.makes_copy = false, .symbols_file = symbols_file}, context.monitor());
  const native::TrimCall call = native::find_trim(target, use.allocator, symbols_file);
  target.safeguards().check_pause(use.trim_time, "trimming " + target.name());

  const Duration pause = trimmer.trim_malloc(target, call, context.monitor());
  target.safeguards().warn_if_over(pause, context.monitor());
  const auto usage = process.processes().usage(process.pid());
  if (!usage) throw Error(target.name() + " has exited.");
  return {use.allocator, use.resident_bytes, usage->resident_bytes, pause};
}

}  // namespace biopsy
