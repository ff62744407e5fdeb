#include "attach/budgets/cgroups.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "attach/procfs/regular_file.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

bool lists(std::string_view names, std::string_view controller) {
  return std::ranges::count(split(names, ','), controller) > 0;
}

struct Membership {
  std::string path;
  bool is_version_2 = false;
};

// A controller that a hierarchy of version 1 has is not in version 2's.
std::optional<Membership> membership_in(std::string_view lines, std::string_view controller) {
  std::optional<Membership> found;
  for (const std::string_view line : split(lines, '\n')) {  // id:controllers:path
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string_view::npos) continue;
    const std::string_view names = line.substr(first + 1, second - first - 1);
    const std::string path(line.substr(second + 1));
    if (lists(names, controller)) return Membership{path, false};
    if (names.empty()) found = {path, true};
  }
  return found;
}

size_t steps_up(std::string_view path) {
  size_t steps = 0;
  for (; path.starts_with("/../") || path == "/.."; path.remove_prefix(3)) ++steps;
  return steps;
}

bool is_under(const std::string& path, const std::string& root) {
  return (path + "/").starts_with(root + "/") && steps_up(path) == steps_up(root);
}

// Looks for `tail` below the folders that are `depth` levels under `folder`, and gives the way to
// the one that has the process.
std::optional<std::string> search(const std::string& folder, size_t depth, const std::string& tail,
                                  int pid, int& folders_left) {
  if (depth == 0) {
    const std::string members = read_whole_file(folder + tail + "/cgroup.procs").value_or("");
    const bool has_it = std::ranges::count(split(members, '\n'), std::to_string(pid)) > 0;
    return has_it ? std::optional(tail) : std::nullopt;
  }
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (!entry.is_directory(ignored) || entry.is_symlink(ignored) || --folders_left < 0) continue;
    if (const auto rest = search(entry.path(), depth - 1, tail, pid, folders_left)) {
      return "/" + entry.path().filename().string() + *rest;
    }
  }
  return std::nullopt;
}

// The way from a mount to the cgroup. The kernel spells both its `root` and the `path` from our own
// namespace, which leaves out the names of the cgroups above that.
std::optional<std::string> way_to(const std::string& path, const std::string& root,
                                  const Descriptor& mount, int pid) {
  if (is_under(path, root)) return path.substr(root.size());
  struct statfs system {};
  if (root.size() != 3 * steps_up(root) || steps_up(root) <= steps_up(path) ||
      fstatfs(mount.number(), &system) != 0 ||
      (system.f_type != CGROUP_SUPER_MAGIC && system.f_type != CGROUP2_SUPER_MAGIC)) {
    return std::nullopt;
  }
  int most_folders = 10'000;
  return search(fmt::format("/proc/self/fd/{}", mount.number()), steps_up(root) - steps_up(path),
                path.substr(3 * steps_up(path)), pid, most_folders);
}

// Through the mounts of one process, whose folder in /proc is `viewer`.
std::vector<Cgroup> look_through(const std::string& viewer, int pid, const Membership& member,
                                 std::string_view controller) {
  std::vector<Cgroup> longest;
  const std::string mounts = read_whole_file(viewer + "/mountinfo").value_or("");
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != (member.is_version_2 ? "cgroup2" : "cgroup")) continue;
    if (!member.is_version_2 && !lists(fields.back(), controller)) continue;
    const auto open = [&](const std::string& way) {
      return locate_in(locate(viewer + "/root"), std::string(fields[4]) + way);
    };
    const std::string root(fields[3] == "/" ? "" : fields[3]);
    const std::string path = member.path == "/" ? "" : member.path;
    std::optional<std::string> way = way_to(path, root, open(""), pid);

    std::vector<Cgroup> groups;
    for (; way; way->erase(way->rfind('/'))) {
      Descriptor folder = open(*way);
      if (faccessat(folder.number(), "cgroup.procs", F_OK, 0) != 0) break;  // covered by another
      const std::string name = (is_under(path, root) ? root : "") + *way;
      groups.emplace_back(name.empty() ? "/" : name, std::move(folder), member.is_version_2);
      if (way->empty()) break;
    }
    if (groups.size() > longest.size()) longest = std::move(groups);
  }
  return longest;
}

bool is_in_the_machines_namespace(const std::string& proc_folder) {
  constexpr ino_t kFirstNamespace = 0xeffffffb;  // fixed by the kernel
  struct stat status {};
  return stat((proc_folder + "/self/ns/cgroup").c_str(), &status) != 0 ||
         status.st_ino == kFirstNamespace;
}

}  // namespace

// The target may have put anything at its mount point, so no read may block or follow a link.
std::string Cgroup::text(const char* file) const {
  const Descriptor opened(
      openat(folder_.number(), file, O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC));
  std::array<char, 8192> bytes;
  const ssize_t count = opened ? read(opened.number(), bytes.data(), bytes.size()) : 0;
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(count, 0))};
}

std::optional<uint64_t> Cgroup::number(const char* file) const {
  return parse_unsigned(trim(text(file)));
}

bool Cgroup::operator==(const Cgroup& other) const {
  struct stat ours {};
  struct stat theirs {};
  return fstat(folder_.number(), &ours) == 0 && fstat(other.folder_.number(), &theirs) == 0 &&
         ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

std::optional<uint64_t> Statistics::find(const std::string& key) const {
  const size_t at = lines_.find("\n" + key + " ");
  if (at == std::string::npos) return std::nullopt;
  const std::string_view rest = std::string_view(lines_).substr(at + key.size() + 2);
  return parse_unsigned(rest.substr(0, rest.find('\n')));
}

uint64_t Statistics::sum(std::initializer_list<const char*> keys) const {
  uint64_t total = 0;
  for (const char* key : keys) total += find(key).value_or(0);
  return total;
}

Cgroups::Cgroups(int pid, std::string_view controller, const std::string& proc_folder) {
  const std::string folder = fmt::format("{}/{}", proc_folder, pid);
  const auto member = membership_in(read_whole_file(folder + "/cgroup").value_or(""), controller);
  if (!member) return;
  path = member->path;
  for (const std::string& viewer : {proc_folder + "/self", folder, proc_folder + "/1"}) {
    visible = look_through(viewer, pid, *member, controller);
    if (!visible.empty()) return;
  }
  is_hidden = path != "/" || !is_in_the_machines_namespace(proc_folder);  // the root has no limits
}

}  // namespace biopsy
