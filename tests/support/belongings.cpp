#include "support/belongings.h"

#include <fmt/core.h>

#include <filesystem>
#include <set>

#include "base/io/descriptor.h"
#include "base/text.h"
#include "support/programs/ruby_holder.h"

namespace biopsy::test {

Belongings::Belongings(int pid) {
  namespace fs = std::filesystem;
  const std::string folder = fmt::format("/proc/{}/", pid);
  std::set<std::string> lines{"handlers " + status_of(pid, "SigCgt"),
                              "ignored " + status_of(pid, "SigIgn")};
  std::error_code gone;
  for (const auto& entry : fs::directory_iterator(folder + "task", gone)) {
    const int id = std::stoi(entry.path().filename());
    const std::string mask = status_of(id, "SigBlk");
    blocked_by_any |= std::strtoull(mask.c_str(), nullptr, 16);
    lines.insert(fmt::format("thread {} blocks {}, tracer {}{}", id, mask,
                             status_of(id, "TracerPid"),
                             status_of(id, "State").starts_with('T') ? ", suspended" : ""));
  }
  for (const auto& entry : fs::directory_iterator(folder + "fd", gone)) {
    lines.insert(fmt::format("descriptor {} {}", entry.path().filename().string(),
                             fs::read_symlink(entry, gone).string()));
  }
  for (const int child : children_of(pid)) lines.insert(fmt::format("child {}", child));
  description = join({lines.begin(), lines.end()}, "\n");

  const std::string maps = read_whole_file(folder + "maps").value_or("");
  for (const std::string_view line : split(maps, '\n')) {
    if (line.ends_with("[heap]") || line.ends_with("[stack]")) continue;
    const std::string range(line);
    mapped_bytes += std::stoull(range.substr(range.find('-') + 1), nullptr, 16) -
                    std::stoull(range, nullptr, 16);
  }
}

}  // namespace biopsy::test
