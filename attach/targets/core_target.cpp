#include "attach/targets/core_target.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "target/arch/machine.h"
#include "target/symbols/image_headers.h"

namespace biopsy {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kMostFiles = 900;  // within the usual limit of descriptors

}  // namespace

CoreTarget::CoreTarget(const CoreFiles& files, Monitor& monitor)
    : path_(files.core), core_(files.core) {
  sysroot_ = locate(files.sysroot);
  if (!files.sysroot.empty() && !sysroot_) {
    throw Error(fmt::format("cannot read {}: {}.", files.sysroot, describe_errno(errno)),
                "--sysroot takes the folder that has the files of the core's machine.");
  }
  open_files(files, monitor);
  list_mappings();
  for (Thread& thread : core_.threads) find_system_call(thread.registers, *this);
  find_death();
}

void CoreTarget::find_death() {
  if (core_.is_from_debugger ? !is_failure(core_.signal.number) : core_.signal.number == 0) return;
  Thread& thread = *std::ranges::find(core_.threads, core_.signalled_thread, &Thread::id);
  death_ = trace_death(*this, thread, core_.signal);
  thread = death_->thread;
}

// A core keeps the first page of each ELF file, with its headers and its build id. Stripping moves
// only the section table, which the file's own header points at.
bool CoreTarget::is_the_mapped_file(const Descriptor& file, const Mapping& first) const {
  const CoreFile::Segment* segment = segment_at(first.start);
  std::array<std::byte, kPageBytes> in_core{};
  std::array<std::byte, kPageBytes> in_file{};
  if (segment == nullptr || segment->stored_bytes < kPageBytes) return true;
  read_at(core_.file, segment->offset + (first.start - segment->range.start), in_core);
  if (std::memcmp(in_core.data(), ELFMAG, SELFMAG) != 0) return true;
  read_at(file, 0, in_file);
  return std::equal(in_core.begin() + sizeof(Elf64_Ehdr), in_core.end(),
                    in_file.begin() + sizeof(Elf64_Ehdr));
}

Descriptor CoreTarget::open_path(const std::string& path) const {
  return open_if_regular(sysroot_ ? locate_in(sysroot_, path) : locate(path));
}

void CoreTarget::open_files(const CoreFiles& given, Monitor& monitor) {
  const Mapping* program = find_mapping(core_.files, core_.entry_point);
  if (program == nullptr) {
    throw Error(path_ + " is damaged: it does not say which files were mapped.",
                "Make another with gcore.");
  }
  for (const Mapping& first : core_.files) {
    if (first.file_offset != 0 || files_.contains(first.path) || files_.size() == kMostFiles)
      continue;
    const bool is_program = first.path == program->path;
    const bool is_given = is_program && !given.executable.empty();
    const std::string path = is_given ? given.executable : given.sysroot + first.path;
    Descriptor file = is_given ? open_regular(path) : open_path(first.path);
    const std::string fault = !file ? fmt::format("cannot read {}: {}", path, describe_errno(errno))
                              : is_the_mapped_file(file, first)
                                  ? ""
                                  : fmt::format("{} is the wrong {}: {} was made by another build",
                                                path, is_program ? "executable" : "library", path_);
    if (is_program && !fault.empty()) {
      throw Error(fault + ".", fmt::format("Give the very build of {} with --exe FILE, or a copy "
                                           "of its machine's files with --sysroot DIR.",
                                           first.path));
    }
    if (!fault.empty() && first.path.find(".so") != std::string::npos) {
      monitor.warn(fault + ". What needs its code is unknown.");
      lacks_libraries_ = true;
    }
    files_[first.path] = fault.empty() ? std::move(file) : Descriptor();
  }
}

// gcore has no segment for a file's unchanged pages, so their permissions come from its headers.
// A file may also be mapped whole, to be read, as Ruby's crash report does with its library.
void CoreTarget::list_mappings() {
  std::vector<Mapping> loaded;
  for (Mapping mapping : core_.files) {
    if (mapping.file_offset == 0) {
      loaded.clear();
      const ImageHeaders image = read_image_headers(*this, mapping.start);
      for (const Elf64_Phdr& each : image.segments) {
        if (each.p_type != PT_LOAD || (each.p_flags & PF_X) == 0) continue;
        loaded.push_back({image.start_of(each), image.start_of(each) + each.p_memsz});
      }
    }
    const CoreFile::Segment* segment = segment_at(mapping.start);
    mapping.readable = segment == nullptr || segment->range.readable;
    mapping.writable = segment != nullptr && segment->range.writable;
    mapping.executable = std::any_of(loaded.begin(), loaded.end(), [&](const Mapping& code) {
      return code.start < mapping.start + core_.page_bytes &&
             mapping.end < code.end + core_.page_bytes;
    });
    mappings_.push_back(std::move(mapping));
  }
  for (const CoreFile::Segment& segment : core_.segments) {
    const auto next =
        std::partition_point(core_.files.begin(), core_.files.end(),
                             [&](const Mapping& file) { return file.end <= segment.range.start; });
    if (next != core_.files.end() && next->start < segment.range.end) continue;
    mappings_.push_back(segment.range);
    if (segment.range.start == core_.vdso) mappings_.back().path = "[vdso]";
  }
  std::sort(mappings_.begin(), mappings_.end(),
            [](const Mapping& a, const Mapping& b) { return a.start < b.start; });
}

const CoreFile::Segment* CoreTarget::segment_at(Address address) const {
  const auto found =
      std::partition_point(core_.segments.begin(), core_.segments.end(),
                           [&](const auto& each) { return each.range.end <= address; });
  return found != core_.segments.end() && found->range.contains(address) ? &*found : nullptr;
}

// As far as one source goes.
size_t CoreTarget::read_piece(Address address, std::span<std::byte> into) const {
  const auto at_most = [&](uint64_t bytes) {
    return into.first(std::min<uint64_t>(into.size(), bytes));
  };
  const CoreFile::Segment* segment = segment_at(address);
  if (segment != nullptr && address - segment->range.start < segment->stored_bytes) {
    const uint64_t skipped = address - segment->range.start;
    return read_at(core_.file, segment->offset + skipped, at_most(segment->stored_bytes - skipped));
  }
  const Mapping* mapping = find_mapping(core_.files, address);
  const auto file = mapping != nullptr ? files_.find(mapping->path) : files_.end();
  if (file == files_.end()) return 0;
  return read_at(file->second, mapping->file_offset + (address - mapping->start),
                 at_most(mapping->end - address));
}

size_t CoreTarget::read_some(Address address, std::span<std::byte> into) const {
  size_t done = 0;
  while (done < into.size()) {
    const size_t count = read_piece(address + done, into.subspan(done));
    if (count == 0) break;
    done += count;
  }
  return done;
}

Descriptor CoreTarget::open_mapped_file(const Mapping& mapping) const {
  const auto file = files_.find(mapping.path);
  return Descriptor(file == files_.end() ? -1 : fcntl(file->second.number(), F_DUPFD_CLOEXEC, 0));
}

Duration CoreTarget::while_stopped(
    const std::function<void(const std::vector<Thread>&)>& take_sample) {
  take_sample(core_.threads);
  return {};
}

void CoreTarget::refuse() const {
  throw Error("no code can run in a core.", "Use the live process, or `fibers`, which only reads.");
}

}  // namespace biopsy
