// The single executable. It maps the loader that it carries and jumps into it. There is no exec, so
// /proc/self/exe stays this file, and the guardian and the relay start the same way.

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <sysexits.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cargo.h"
#include "free_memory.h"
#include "leftovers.h"

// The loader, the executable and its libraries; and what biopsy itself may ask for.
extern "C" const biopsy::CarriedFile biopsy_cargo[];
extern "C" const biopsy::CarriedFile biopsy_extras[];
extern "C" [[noreturn]] void biopsy_enter(const uintptr_t* words, size_t count, uintptr_t entry);

namespace biopsy::launcher {
namespace {

uintptr_t word(const void* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

class Launcher {
 public:
  [[noreturn]] void launch(std::span<char*> arguments, char** environment) {
    require_room(arguments[0]);
    // An unmounted /proc leaves no name by which the loader could open a memfd.
    if (access("/proc/self/fd", X_OK) != 0) make_folder();
    const std::string executable = unpack(biopsy_cargo[1]);
    std::string libraries;
    for (const CarriedFile* file = &biopsy_cargo[2]; file->name != nullptr; ++file) {
      libraries += unpack(*file) + ":";
    }

    std::vector<uintptr_t> stack{0,
                                 word(arguments[0]),
                                 word("--inhibit-cache"),
                                 word("--preload"),
                                 word(libraries.c_str()),
                                 word("--argv0"),
                                 word(arguments[0]),
                                 word(executable.c_str())};
    for (const char* argument : arguments.subspan(1)) stack.push_back(word(argument));
    stack[0] = stack.size() - 1;
    stack.push_back(0);

    for (; *environment != nullptr; ++environment) {
      hide_from_loader(*environment);
      stack.push_back(word(*environment));
    }
    stack.push_back(0);

    const Elf64_Ehdr& loader = map(biopsy_cargo[0]);
    const uintptr_t entry = word(&loader) + loader.e_entry;
    for (const auto* each = reinterpret_cast<const Elf64_auxv_t*>(environment + 1);
         each->a_type != AT_NULL; ++each) {
      if (each->a_type == AT_PHDR || each->a_type == AT_PHNUM || each->a_type == AT_ENTRY) continue;
      stack.insert(stack.end(), {each->a_type, each->a_un.a_val});
    }
    stack.insert(stack.end(), {AT_PHDR, word(&loader) + loader.e_phoff, AT_PHNUM, loader.e_phnum,
                               AT_ENTRY, entry, kLeftoversEntry, word(&leftovers_),
                               kCarriedFilesEntry, word(biopsy_extras), AT_NULL, 0});
    biopsy_enter(stack.data(), stack.size(), entry);
  }

 private:
  [[noreturn]] void fail(const char* what, const char* next_step) const {
    std::fprintf(stderr, "biopsy: cannot %s: %s.\n%s\n", what, std::strerror(errno), next_step);
    leftovers_.undo();
    _exit(1);
  }

  // What is unpacked is memory that cannot be reclaimed, and a service may share our limit.
  static void require_room(std::string_view name) {
    uint64_t needed = 8 << 20;  // for biopsy to get as far as its own checks
    for (const CarriedFile* file = biopsy_cargo; file->name != nullptr; ++file)
      needed += file->size;
    const uint64_t left = free_memory();
    if (left >= needed) return;
    if (name == "biopsy-guardian") _exit(EX_TEMPFAIL);  // its command says why
    std::fprintf(
        stderr,
        "biopsy: the single executable needs %ju MiB to start, and only %ju MiB is free in "
        "its cgroup.\nRun it from the host or a sidecar, or install the package, which needs "
        "less.\n",
        uintmax_t{needed >> 20}, uintmax_t{left >> 20});
    _exit(1);
  }

  // A container's LD_PRELOAD, such as jemalloc, was built for another C library than ours.
  void hide_from_loader(char* variable) {
    if (!std::string_view(variable).starts_with("LD_")) return;
    variable[0] = '_';
    leftovers_.hidden_variables.push_back(variable);
  }

  void make_folder() {
    for (std::string folder : {"/tmp", "/dev/shm", "."}) {
      struct statvfs mount {};
      if (statvfs(folder.c_str(), &mount) != 0 || (mount.f_flag & ST_NOEXEC) != 0) continue;
      folder += "/biopsy-XXXXXX";
      if (mkdtemp(folder.data()) == nullptr) continue;
      leftovers_.paths.push_back(folder);
      return;
    }
    fail("unpack itself without /proc or a writable folder", "Run: mount -t proc proc /proc");
  }

  // The path under which the loader finds the file.
  std::string unpack(const CarriedFile& file) {
    const bool in_memory = leftovers_.paths.empty();
    if (!in_memory) leftovers_.paths.push_back(leftovers_.paths.front() + "/" + file.name);
    const int descriptor = in_memory ? memfd_create(file.name, MFD_CLOEXEC)
                                     : creat(leftovers_.paths.back().c_str(), 0700);
    for (size_t done = 0; done < file.size;) {
      const ssize_t count =
          descriptor < 0 ? -1 : write(descriptor, file.bytes + done, file.size - done);
      if (count < 0) fail("unpack itself", "Check the free memory and the limits of ulimit -a.");
      done += static_cast<size_t>(count);
    }
    leftovers_.descriptors.push_back(descriptor);
    return in_memory ? "/proc/self/fd/" + std::to_string(descriptor) : leftovers_.paths.back();
  }

  // Lays out a shared object as the kernel would, and gives its header, which is at its start.
  const Elf64_Ehdr& map(const CarriedFile& file) const {
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(file.bytes);
    const std::span segments(reinterpret_cast<const Elf64_Phdr*>(file.bytes + header.e_phoff),
                             header.e_phnum);
    size_t size = 0;
    for (const Elf64_Phdr& each : segments) size = std::max(size, each.p_vaddr + each.p_memsz);
    void* memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) fail("map its loader", "Check the free memory.");

    for (const Elf64_Phdr& segment : segments) {
      if (segment.p_type != PT_LOAD) continue;
      char* start = static_cast<char*>(memory) + segment.p_vaddr;
      std::memcpy(start, file.bytes + segment.p_offset, segment.p_filesz);
      const size_t slack = segment.p_vaddr % static_cast<size_t>(getpagesize());
      if ((segment.p_flags & PF_X) != 0 &&
          mprotect(start - slack, slack + segment.p_memsz, PROT_READ | PROT_EXEC) != 0) {
        fail("run its loader", "A security policy forbids it. Install the package instead.");
      }
    }
    return *static_cast<const Elf64_Ehdr*>(memory);
  }

  Leftovers leftovers_;
};

}  // namespace
}  // namespace biopsy::launcher

int main(int argc, char** argv) {
  if (argc == 0) return 2;
  biopsy::launcher::Launcher().launch({argv, argv + argc}, argv + argc + 1);
}
