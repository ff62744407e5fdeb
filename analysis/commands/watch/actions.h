#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "commands/cli/invocation.h"

namespace biopsy {

// What a trigger sets off: ordinary command lines, each of which writes one file into a folder.
class Actions {
 public:
  // Makes the folder, if `writes`. Throws for an unknown action, or a folder that cannot be
  // written. `trend` gives the last readings.
  Actions(const Invocation& invocation, std::vector<std::string> names,
          std::filesystem::path folder, uint64_t most_bytes, bool writes,
          std::function<std::string()> trend);

  bool need_copy() const;

  // Gives the files that were written. A failure is a warning. `meanwhile` is called whenever an
  // action looks for Ctrl-C.
  std::vector<std::string> run_on(int pid, const std::function<void()>& meanwhile);

  // Nothing, after a warning, if it cannot be written.
  std::optional<std::string> save_trend(int pid) const;

  // Whether an action used up a Ctrl-C.
  bool was_interrupted() const { return was_interrupted_; }

 private:
  std::optional<std::string> run_one(std::string_view name, int pid, bool redacts,
                                     const std::function<void()>& meanwhile);
  std::string no_room() const;
  std::string fresh_path(int pid, std::string_view ending) const;
  uint64_t bytes_used() const;

  const Invocation& invocation_;
  std::vector<std::string> names_;
  std::filesystem::path folder_;
  uint64_t most_bytes_;
  std::function<std::string()> trend_;
  bool is_out_of_room_ = false;  // at the last action
  bool was_interrupted_ = false;
};

}  // namespace biopsy
