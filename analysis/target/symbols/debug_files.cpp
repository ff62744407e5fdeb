#include "target/symbols/debug_files.h"

#include <dlfcn.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>
#include <zlib.h>

#include <cstdlib>

namespace biopsy {
namespace {

constexpr std::string_view kDebugFolder = "/usr/lib/debug";

std::string build_id_of(const ElfFile& file) {
  const void* start = nullptr;
  const ssize_t size = dwelf_elf_gnu_build_id(file.handle(), &start);
  if (size < 2) return {};
  return fmt::format("{:02x}", fmt::join(std::span(static_cast<const uint8_t*>(start), size), ""));
}

uint32_t checksum_of(const Descriptor& file) {
  std::vector<Bytef> piece(1 << 16);
  uLong sum = 0;
  ssize_t count = 0;
  for (off_t at = 0; (count = pread(file.number(), piece.data(), piece.size(), at)) > 0;
       at += count) {
    sum = crc32(sum, piece.data(), count);
  }
  return sum;
}

// The library is loaded only when it is asked for, since it brings curl and TLS along.
Descriptor download(const std::string& build_id) {
  const char* servers = std::getenv("DEBUGINFOD_URLS");
  if (build_id.empty() || servers == nullptr || *servers == '\0') return {};
  void* library = dlopen("libdebuginfod.so.1", RTLD_NOW);
  if (library == nullptr) return {};
  const auto begin = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"));
  const auto end = reinterpret_cast<void (*)(void*)>(dlsym(library, "debuginfod_end"));
  const auto find = reinterpret_cast<int (*)(void*, const char*, int, char**)>(
      dlsym(library, "debuginfod_find_debuginfo"));
  const std::unique_ptr<void, void (*)(void*)> client(begin(), end);
  return Descriptor(client ? std::max(find(client.get(), build_id.c_str(), 0, nullptr), -1) : -1);
}

}  // namespace

std::unique_ptr<ElfFile> find_debug_file(const Target& target, const std::string& path,
                                         const ElfFile& stripped) {
  const std::string id = build_id_of(stripped);
  std::vector<std::string> places;
  if (!id.empty()) {
    places.push_back(
        fmt::format("{}/.build-id/{}/{}.debug", kDebugFolder, id.substr(0, 2), id.substr(2)));
  }
  GElf_Word checksum = 0;
  const char* link = dwelf_elf_gnu_debuglink(stripped.handle(), &checksum);
  if (link != nullptr && std::string_view(link).find('/') == std::string_view::npos) {
    const std::string folder = path.substr(0, path.rfind('/') + 1);
    places.insert(places.end(), {folder + link, folder + ".debug/" + link,
                                 std::string(kDebugFolder) + folder + link});
  }

  const auto checked = [&](Descriptor opened) -> std::unique_ptr<ElfFile> {
    if (!opened || (id.empty() && checksum_of(opened) != checksum)) return nullptr;
    std::unique_ptr<ElfFile> file = ElfFile::open(std::move(opened));
    return file && !file->is_stripped() && build_id_of(*file) == id ? std::move(file) : nullptr;
  };
  for (const std::string& place : places) {
    if (auto file = checked(target.open_path(place))) return file;
  }
  // The target chooses the other names, so only this one is opened outside its root.
  if (!id.empty()) {
    auto file = checked(Descriptor(open(places.front().c_str(), O_RDONLY | O_CLOEXEC)));
    if (file) return file;
  }
  return checked(download(id));
}

}  // namespace biopsy
