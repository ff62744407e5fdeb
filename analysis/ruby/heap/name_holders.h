#pragma once

#include <string>
#include <vector>

#include "target/target.h"

namespace biopsy::ruby {

// For each path of a recent dump (the object first, its root-most holder last), the variable that
// holds it, as the source spells it:
//
//   Audit::TRAIL   $cache   Logger.@@values   Bus.@subscribers   Thread.current[:log]
//   Bus::INSTANCE.@subscribers   Bus#@subscribers   seen in a block at app.rb:12
//   Thread.current.thread_variable_get(:log)   seen at the top level
//
// A dump has no such names, so a fresh copy of the target is asked. The name is that of the first
// object on the path that some variable holds now, so a path whose objects have died or moved gets
// an empty one. If no copy can be had, all are empty, after a warning. The locals of a fiber
// that is not its thread's current one have no names. The copies' pauses are added to `pause`.
std::vector<std::string> name_holders(Target& target,
                                      const std::vector<std::vector<Address>>& paths,
                                      Duration& pause, Monitor& monitor);

}  // namespace biopsy::ruby
