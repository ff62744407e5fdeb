#include "attach/cli/carried_files.h"

#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <map>

#include "attach/cli/cargo.h"
#include "attach/cli/own_folder.h"
#include "base/error.h"
#include "base/io/descriptor.h"

namespace biopsy {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLicences = "licences.txt";

std::map<std::string, std::string_view> carried_files() {
  std::map<std::string, std::string_view> files;
  for (const auto* file = reinterpret_cast<const CarriedFile*>(getauxval(kCarriedFilesEntry));
       file != nullptr && file->name != nullptr; ++file) {
    files[file->name] = {file->bytes, file->size};
  }
  return files;
}

// Empty where libraries cannot be loaded from, or there is no room.
std::string unpack_in(const std::string& parent) {
  struct statvfs mount {};
  std::string folder = parent + "/biopsy-XXXXXX";
  if (statvfs(parent.c_str(), &mount) != 0 || (mount.f_flag & ST_NOEXEC) != 0 ||
      mkdtemp(folder.data()) == nullptr) {
    return {};
  }
  folder = fs::absolute(folder).string() + "/";
  std::error_code failure;
  fs::create_directory(folder + "lib", failure);
  // The plugin starts its guardian by this name.
  fs::create_symlink(fs::read_symlink("/proc/self/exe", failure), folder + "biopsy", failure);
  bool is_whole = !failure;
  for (const auto& [name, bytes] : carried_files()) {
    is_whole = is_whole && (std::ofstream(folder + name, std::ios::binary) << bytes).flush().good();
  }
  if (!is_whole) fs::remove_all(folder, failure);
  return is_whole ? folder : "";
}

// Our process becomes the debugger, which may end in any way.
void remove_after_our_exit(const std::string& folder) {
  const pid_t parent = getpid();
  if (fork() != 0) return;
  setsid();
  close_range(0, ~0U, 0);
  sigset_t told;
  sigemptyset(&told);
  sigaddset(&told, SIGUSR1);
  sigprocmask(SIG_BLOCK, &told, nullptr);
  prctl(PR_SET_PDEATHSIG, SIGUSR1);
  while (getppid() == parent) sigwaitinfo(&told, nullptr);
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  _exit(0);
}

}  // namespace

std::string licences() {
  if (is_carried(kLicences)) return std::string(carried_files()[kLicences]);
  return read_whole_file(own_folder() + kLicences)
      .value_or("This build holds no libraries: it uses the system's.\n");
}

bool is_carried(const std::string& file) {
  return carried_files().contains(file);
}

std::string unpack_plugin() {
  for (const char* parent : {"/tmp", "/var/tmp", "/dev/shm", "."}) {
    std::string folder = unpack_in(parent);
    if (folder.empty()) continue;
    remove_after_our_exit(folder);
    return folder;
  }
  throw Error("cannot unpack the plugin: no folder can be written to and run from.",
              "Change to one that can, or use the same commands here, with -p PID.");
}

}  // namespace biopsy
