#include "attach/undo/private_folder.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "attach/procfs/proc.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {

// What a journal says gets written into a process, so no one else may have a hand in it.
Descriptor open_private_folder() {
  const std::string shared = fmt::format("/tmp/biopsy-{}", geteuid());
  for (const std::string& path : {std::string(geteuid() == 0 ? "/run/biopsy" : ""), shared,
                                  fmt::format("/dev/shm/biopsy-{}", geteuid())}) {
    mkdir(path.c_str(), 0700);
    Descriptor folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
    struct stat status {};
    if (folder && fstat(folder.number(), &status) == 0 && status.st_uid == geteuid() &&
        (status.st_mode & 0777) == 0700) {
      return folder;
    }
  }
  throw Error("there is no private folder in which to note what has to be undone.",
              "Make " + shared + " a folder of your own, with mode 700.");
}

std::string path_of(const Descriptor& folder) {
  return fmt::format("/proc/self/fd/{}/", folder.number());
}

// A name starts "PID-START-".
void remove_files_of_the_dead(const Descriptor& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(path_of(folder), ignored)) {
    const std::string name = entry.path().filename();
    const auto parts = split(name, '-');
    const auto pid = parts.size() == 3 ? parse_unsigned(parts[0]) : std::nullopt;
    if (pid && proc::start_time(static_cast<int>(*pid)) != parts[1]) unlink(entry.path().c_str());
  }
}

void replace_private_file(const std::string& path, std::string_view text) {
  const std::string draft = path + ".new";
  const Descriptor file(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!file || !write_all(file.number(), text) || rename(draft.c_str(), path.c_str()) != 0) {
    throw Error("cannot note what has to be undone: " + describe_errno(errno) + ".",
                "Make room in /run or /tmp.");
  }
}

}  // namespace biopsy
