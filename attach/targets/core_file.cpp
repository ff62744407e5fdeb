#include "attach/targets/core_file.h"

#include <elf.h>
#include <fmt/core.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include "attach/procfs/regular_file.h"
#include "base/numbers.h"

namespace biopsy {
namespace {

constexpr uint64_t kMostSegments = 1 << 22;
constexpr uint64_t kMostNoteBytes = 256 << 20;
constexpr uint64_t kHighestAddress = uint64_t{1} << 57;
// In elf_prstatus and elf_prpsinfo.
constexpr size_t kSignalInStatus = 12, kThreadInStatus = 32, kRegistersInStatus = 112;
constexpr size_t kProcessInInfo = 24, kCommandLineInInfo = 56;

// Zeros past the end.
template <typename T>
T field(std::string_view bytes, size_t offset) {
  T value{};
  if (offset <= bytes.size() && bytes.size() - offset >= sizeof value) {
    std::memcpy(&value, bytes.data() + offset, sizeof value);
  }
  return value;
}

std::string read_part(const CoreFile& core, uint64_t offset, uint64_t count) {
  std::string bytes(std::min(count, core.bytes), '\0');
  bytes.resize(read_at(core.file, offset, std::as_writable_bytes(std::span(bytes))));
  return bytes;
}

void read_file_note(std::string_view note, CoreFile& core) {
  struct Entry {
    uint64_t start, end, page;
  };
  const auto count = field<uint64_t>(note, 0);
  const auto page_bytes = field<uint64_t>(note, 8);
  if (note.size() < 16 || count > (note.size() - 16) / sizeof(Entry)) return;
  std::string_view names = note.substr(16 + count * sizeof(Entry));
  for (uint64_t i = 0; i < count; ++i) {
    const auto entry = field<Entry>(note, 16 + i * sizeof(Entry));
    Mapping mapping{Address(entry.start), Address(entry.end)};
    mapping.file_offset = entry.page * page_bytes;
    mapping.inode = 1;  // a file, whichever
    const size_t length = names.find('\0');
    if (length == std::string_view::npos) return;
    mapping.set_path(names.substr(0, length));
    names.remove_prefix(length + 1);
    if (entry.start < entry.end && entry.end < kHighestAddress)
      core.files.push_back(std::move(mapping));
  }
}

void read_notes(const Elf64_Phdr& segment, CoreFile& core) {
  elf_version(EV_CURRENT);
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(core.file.number(), ELF_C_READ, nullptr),
                                                elf_end);
  Elf_Data* notes = elf_getdata_rawchunk(elf.get(), static_cast<int64_t>(segment.p_offset),
                                         std::min(segment.p_filesz, kMostNoteBytes), ELF_T_NHDR);
  const Architecture& machine = architecture_of(core.processor);
  GElf_Nhdr header{};
  for (size_t next = 0, name = 0, body = 0;
       (next = gelf_getnote(notes, next, &header, &name, &body)) != 0;) {
    const std::string_view bytes(static_cast<const char*>(notes->d_buf), notes->d_size);
    const std::string_view note = bytes.substr(body, header.n_descsz);
    const bool is_cores = bytes.substr(name).starts_with("CORE");
    if (is_cores && header.n_type == NT_PRSTATUS &&
        note.size() >= kRegistersInStatus + 8 * machine.kernel_order.size()) {
      core.threads.push_back(
          {field<int>(note, kThreadInStatus),
           Registers::of_kernel(core.processor, note.substr(kRegistersInStatus))});
      // The thread that took the signal comes first, and its siginfo before the next thread.
      if (core.threads.size() == 1) {
        core.signalled_thread = core.threads[0].id;
        core.signal = {field<int16_t>(note, kSignalInStatus), SI_KERNEL};
      }
    }
    if (!is_cores && header.n_type == NT_ARM_TLS && !core.threads.empty()) {
      core.threads.back().registers[machine.thread_pointer] = field<uint64_t>(note, 0);
    }
    if (is_cores && header.n_type == NT_SIGINFO && core.threads.size() == 1 &&
        Signal::of(note).number == core.signal.number) {
      core.signal = Signal::of(note);
    }
    if (is_cores && header.n_type == NT_PRPSINFO) {
      core.pid = field<int>(note, kProcessInInfo);
      const auto words = field<std::array<char, 80>>(note, kCommandLineInInfo);
      core.command_line.assign(words.begin(), std::ranges::find(words, '\0'));
    }
    if (is_cores && header.n_type == NT_FILE) read_file_note(note, core);
    for (size_t at = 0; is_cores && header.n_type == NT_AUXV && at < note.size(); at += 16) {
      if (field<uint64_t>(note, at) == AT_ENTRY) core.entry_point = field<Address>(note, at + 8);
      if (field<uint64_t>(note, at) == AT_PAGESZ) core.page_bytes = field<uint32_t>(note, at + 8);
      if (field<uint64_t>(note, at) == AT_SYSINFO_EHDR) core.vdso = field<Address>(note, at + 8);
    }
  }
  std::stable_partition(core.threads.begin(), core.threads.end(),
                        [&](const Thread& thread) { return thread.id == core.pid; });
}

// In address order, without any that overlaps an earlier one.
template <typename T>
void put_in_order(std::vector<T>& items, const auto& range_of) {
  std::stable_sort(items.begin(), items.end(),
                   [&](const T& a, const T& b) { return range_of(a).start < range_of(b).start; });
  Address end;
  std::erase_if(items, [&](const T& item) {
    if (range_of(item).start < end) return true;
    end = range_of(item).end;
    return false;
  });
}

Elf64_Ehdr read_header(const CoreFile& core, const std::string& path) {
  const auto header = field<Elf64_Ehdr>(read_part(core, 0, sizeof(Elf64_Ehdr)), 0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    throw Error(path + " is not a core file.",
                "Make one with `gcore PID`, or unpack this one if it is compressed.");
  }
  if (header.e_type != ET_CORE) {
    throw Error(path + " is a program, not a core file.",
                "Name the core with --core, and this with --exe.");
  }
  return header;
}

}  // namespace

CoreFile::CoreFile(const std::string& path) : file(open_regular(path)) {
  if (!file) {
    throw Error(fmt::format("cannot read {}: {}.", path, describe_errno(errno)),
                "Name a core file; `gcore PID` makes one.");
  }
  bytes = lseek(file.number(), 0, SEEK_END);
  const Elf64_Ehdr header = read_header(*this, path);
  const std::optional<Processor> known = processor_of_elf(header.e_machine);
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || !known) {
    throw Error(path + " is a core of another architecture than x86-64 and arm64.");
  }
  processor = *known;
  is_from_debugger = header.e_shnum > 1;  // the kernel writes one section at most
  uint64_t count = header.e_phnum;
  if (count == PN_XNUM) {  // as with 33,000 fibers
    count = field<Elf64_Shdr>(read_part(*this, header.e_shoff, sizeof(Elf64_Shdr)), 0).sh_info;
  }
  const std::string table =
      read_part(*this, header.e_phoff, std::min(count, kMostSegments) * sizeof(Elf64_Phdr));
  expected_bytes = header.e_phoff + count * sizeof(Elf64_Phdr);
  bool has_notes = false;
  for (size_t at = 0; at < table.size(); at += sizeof(Elf64_Phdr)) {
    const auto each = field<Elf64_Phdr>(table, at);
    if (each.p_filesz > 0) expected_bytes = std::max(expected_bytes, each.p_offset + each.p_filesz);
    if (each.p_type == PT_NOTE && !std::exchange(has_notes, true)) {
      read_notes(each, *this);
    }
    if (each.p_type != PT_LOAD || each.p_memsz == 0 ||
        (each.p_vaddr | each.p_memsz) >= kHighestAddress)
      continue;
    segments.push_back(
        {{Address(each.p_vaddr), Address(each.p_vaddr + each.p_memsz), (each.p_flags & PF_R) != 0,
          (each.p_flags & PF_W) != 0, (each.p_flags & PF_X) != 0},
         each.p_offset,
         std::min(each.p_filesz, each.p_memsz)});
  }
  put_in_order(segments, [](const Segment& each) -> const Mapping& { return each.range; });
  put_in_order(files, [](const Mapping& each) -> const Mapping& { return each; });

  if (bytes < expected_bytes) {
    throw Error(fmt::format("{} is cut short: it has {} of its {}.", path, format_bytes(bytes),
                            format_bytes(expected_bytes)),
                "Copy it again, or make another with more room and `ulimit -c unlimited`.");
  }
  if (threads.empty() || !entry_point) {
    throw Error(path + " is damaged: its notes on the threads cannot be read.",
                "Make another with gcore.");
  }
}

size_t read_at(const Descriptor& file, uint64_t offset, std::span<std::byte> into) {
  size_t done = 0;
  while (done < into.size()) {
    const ssize_t count = pread(file.number(), into.data() + done, into.size() - done,
                                static_cast<off_t>(offset + done));
    if (count == 0 || (count < 0 && errno != EINTR)) break;
    if (count > 0) done += count;
  }
  return done;
}

}  // namespace biopsy
