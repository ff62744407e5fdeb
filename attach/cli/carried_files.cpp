#include "attach/cli/carried_files.h"

#include <sys/auxv.h>
#include <sys/statvfs.h>
#include <unistd.h>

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
  // The plugin starts its guardian by this name. The other file tells it to remove the folder.
  fs::create_symlink(fs::read_symlink("/proc/self/exe", failure), folder + "biopsy", failure);
  bool is_whole = !failure && std::ofstream(folder + "unpacked").good();
  for (const auto& [name, bytes] : carried_files()) {
    is_whole = is_whole && (std::ofstream(folder + name, std::ios::binary) << bytes).flush().good();
  }
  if (!is_whole) fs::remove_all(folder, failure);
  return is_whole ? folder : "";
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

UnpackedPlugin::UnpackedPlugin(const std::string& file) {
  if (!is_carried(file)) return;
  for (const char* parent : {"/tmp", "/var/tmp", "/dev/shm", "."}) {
    folder_ = unpack_in(parent);
    if (!folder_.empty()) return;
  }
  throw Error("cannot unpack the plugin: no folder can be written to and run from.",
              "Change to one that can, or use the same commands here, with -p PID.");
}

UnpackedPlugin::~UnpackedPlugin() {
  std::error_code ignored;
  if (!folder_.empty()) fs::remove_all(folder_, ignored);
}

}  // namespace biopsy
