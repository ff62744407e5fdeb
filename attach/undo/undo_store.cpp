#include "attach/undo/undo_store.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "attach/procfs/proc.h"
#include "attach/targets/refusal.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {

// What a note says gets written into a process, so no one else may have a hand in it.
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

namespace {

std::string folder_path(const Descriptor& folder) {
  return fmt::format("/proc/self/fd/{}/", folder.number());
}

// A name starts "PID-START-".
void remove_files_of_the_dead(const Descriptor& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_path(folder), ignored)) {
    const std::string name = entry.path().filename();
    const auto parts = split(name, '-');
    const auto pid = parts.size() == 3 ? parse_unsigned(parts[0]) : std::nullopt;
    if (pid && proc::start_time(static_cast<int>(*pid)) != parts[1]) unlink(entry.path().c_str());
  }
}

}  // namespace

UndoStore::UndoStore(int pid) : UndoStore(pid, proc::open_memory(pid), ProcessLocks(pid)) {}

UndoStore::UndoStore(int pid, Descriptor memory, ProcessLocks locks)
    : pid_(pid),
      memory_(std::move(memory)),
      locks_(std::move(locks)),
      program_(proc::identify_program(pid)),
      folder_(open_private_folder()),
      prefix_(fmt::format("{}-{}-", pid, proc::start_time(pid))) {
  if (!memory_) throw explain_refusal(pid);
  remove_files_of_the_dead(folder_);
}

bool UndoStore::is_same_program() const {
  return !program_.empty() && proc::identify_program(pid_) == program_;
}

std::string UndoStore::path_of(const File& file) const {
  return folder_path(folder_) + prefix_ + file.kind;
}

std::string UndoStore::heading_of(const File& file) const {
  return file.format.empty() ? "" : fmt::format("{} {}\n", file.format, program_);
}

std::optional<std::string> UndoStore::load(const File& file) const {
  const std::string heading = heading_of(file);
  const std::optional<std::string> text = read_whole_file(path_of(file));
  if (!text || !text->starts_with(heading)) return std::nullopt;
  return text->substr(heading.size());
}

void UndoStore::save(const File& file, std::string_view text) const {
  const std::string path = path_of(file);
  const std::string draft = path + ".new";
  const Descriptor out(open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (!out || !write_all(out.number(), heading_of(file) + std::string(text)) ||
      rename(draft.c_str(), path.c_str()) != 0) {
    throw Error("cannot note what has to be undone: " + describe_errno(errno) + ".",
                "Make room in /run or /tmp.");
  }
}

void UndoStore::erase(const File& file) const {
  unlink(path_of(file).c_str());
}

void UndoStore::write(Address address, std::string_view bytes) const {
  if (proc::write_memory(memory_, address, bytes)) return;
  char byte = 0;
  if (pread(memory_.number(), &byte, 1, static_cast<off_t>(address.value())) == 0) return;
  throw Error(
      fmt::format("the memory of process {} at {} cannot be written.", pid_, to_string(address)));
}

}  // namespace biopsy
