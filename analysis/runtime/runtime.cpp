#include "runtime/runtime.h"

#include <fmt/core.h>

#include "base/text.h"
#include "target/missing_libraries.h"

namespace biopsy {

Error Runtime::unsupported(const Target& target, std::string_view job,
                           std::string_view instead) const {
  return Error(fmt::format("{} runs {}, and biopsy cannot {}.", target.name(), name(), job),
               std::string(instead));
}

Runtimes Runtimes::with(const Runtime& runtime) const {
  Runtimes more = *this;
  more.all_.push_back(&runtime);
  return more;
}

const Runtime* Runtimes::find(const Target& target) const {
  for (const Runtime* runtime : all_) {
    if (runtime->recognizes(target)) return runtime;
  }
  return nullptr;
}

const Runtime& Runtimes::detect(const Target& target) const {
  if (const Runtime* runtime = find(target)) return *runtime;
  blame_missing_libraries(target);
  std::vector<std::string> names;
  names.reserve(all_.size());
  for (const Runtime* runtime : all_) names.emplace_back(runtime->name());
  const std::vector<Mapping> mappings = target.mappings();
  const Mapping* executable = find_mapping(mappings, target.entry_point());
  throw Error(fmt::format("{} is neither {}: it runs {}.", target.name(), join(names, " nor "),
                          executable != nullptr ? executable->path : "an unknown program"),
              "If that only starts the service, use the pid of its child (pgrep -P PID).");
}

}  // namespace biopsy
