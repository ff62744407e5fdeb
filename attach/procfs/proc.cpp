#include "attach/procfs/proc.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <tuple>

#include "base/io/descriptor.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy::proc {

std::string path(int pid, std::string_view name) {
  return fmt::format("/proc/{}/{}", pid, name);
}

Fields::Fields(const std::string& file) : lines_("\n" + read_whole_file(file).value_or("")) {}

std::string_view Fields::text(std::string_view key) const {
  const size_t at = lines_.find(fmt::format("\n{}:", key));
  if (at == std::string::npos) return {};
  const std::string_view rest = std::string_view(lines_).substr(at + key.size() + 2);
  return trim(rest.substr(0, rest.find('\n')));
}

std::optional<uint64_t> Fields::number(std::string_view key) const {
  const std::string_view value = text(key);
  return parse_unsigned(value.substr(0, value.find_first_of(" \t")));
}

uint64_t Fields::bits(std::string_view key) const {
  return parse_unsigned(text(key), 16).value_or(0);
}

uint64_t yama_scope(const std::string& proc_folder) {
  const auto scope = read_whole_file(proc_folder + "/sys/kernel/yama/ptrace_scope");
  return parse_unsigned(trim(scope.value_or(""))).value_or(0);
}

std::string descriptor_path(int pid, int descriptor) {
  return path(pid, fmt::format("fd/{}", descriptor));
}

void set_oom_score(int pid, std::string_view score) {
  const Descriptor file(open(path(pid, "oom_score_adj").c_str(), O_WRONLY | O_CLOEXEC));
  std::ignore = write_all(file.number(), score);
}

bool is_alive(int pid) {
  const Fields fields = status(pid);
  const std::string_view state = fields.text("State");
  return !state.empty() && state[0] != 'Z' && state[0] != 'X';
}

bool has_memory(int pid) {
  return !status(pid).text("VmSize").empty();
}

bool is_kernel_worker(int pid, int thread) {
  constexpr size_t kFlags = 6;
  constexpr uint64_t kIoWorker = 0x10;
  const std::string flags = stat_field(path(pid, fmt::format("task/{}/", thread)), kFlags);
  return (parse_unsigned(flags).value_or(0) & kIoWorker) != 0;
}

std::vector<int> numbered_entries(const std::string& folder) {
  std::vector<int> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return numbers;
  while (const dirent* entry = readdir(listing.get())) {
    if (const auto number = parse_unsigned(entry->d_name)) {
      numbers.push_back(static_cast<int>(*number));
    }
  }
  return numbers;
}

// As any folder, this one has two links and one more for each folder in it.
size_t thread_count(int pid) {
  struct stat folder {};
  return stat(path(pid, "task").c_str(), &folder) == 0 ? folder.st_nlink - 2 : 0;
}

Descriptor borrow_descriptor(int pid, int descriptor) {
  const Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  return Descriptor(static_cast<int>(syscall(SYS_pidfd_getfd, process.number(), descriptor, 0)));
}

std::optional<uint64_t> auxiliary_value(int pid, uint64_t type) {
  const std::string entries = read_whole_file(path(pid, "auxv")).value_or("");
  Elf64_auxv_t entry;
  for (size_t at = 0; at + sizeof entry <= entries.size(); at += sizeof entry) {
    std::memcpy(&entry, entries.data() + at, sizeof entry);
    if (entry.a_type == type) return entry.a_un.a_val;
  }
  return std::nullopt;
}

// The fields are counted from the end of the name, which may hold anything.
std::string stat_field(const std::string& folder, size_t index) {
  const std::string line = read_whole_file(folder + "/stat").value_or("");
  const auto fields = split(trim(std::string_view(line).substr(line.rfind(')') + 1)), ' ');
  return fields.size() > index ? std::string(fields[index]) : "";
}

int64_t system_call_of(int thread) {
  const std::string line = read_whole_file(path(thread, "syscall")).value_or("");
  return static_cast<int64_t>(parse_unsigned(line.substr(0, line.find(' '))).value_or(-1));
}

std::optional<uint64_t> first_argument_of(int thread) {
  constexpr size_t kFieldsInACall = 9;
  const std::string line = read_whole_file(path(thread, "syscall")).value_or("");
  const auto fields = split(line, ' ');
  const auto word = fields.size() == kFieldsInACall ? parse_address(fields[1]) : std::nullopt;
  return word ? std::optional(word->value()) : std::nullopt;
}

std::string start_time(int pid) {
  constexpr size_t kField = 19;
  return stat_field(path(pid, ""), kField);
}

// An exec keeps the pid and the start time, but gets new random bytes from the kernel. Those seed
// its stack protector, so only a digest is kept.
std::string identify_exec(int pid) {
  std::string random(16, '\0');
  const Address address(auxiliary_value(pid, AT_RANDOM).value_or(0));
  if (read_memory(pid, address, std::as_writable_bytes(std::span(random))) == 0) return {};
  return fmt::format("{:08x}", std::hash<std::string>()(random) >> 32);
}

std::string identify_program(int pid) {
  const std::string exec = identify_exec(pid);
  return exec.empty() ? exec : start_time(pid) + "-" + exec;
}

int innermost_id(int pid) {
  const Fields fields = status(pid);
  const auto ids = split(fields.text("NSpid"), '\t');
  return ids.empty() ? pid : static_cast<int>(parse_unsigned(ids.back()).value_or(pid));
}

bool shares_namespace(int pid, std::string_view kind) {
  struct stat theirs {};
  struct stat ours {};
  return stat(path(pid, fmt::format("ns/{}", kind)).c_str(), &theirs) == 0 &&
         stat(fmt::format("/proc/self/ns/{}", kind).c_str(), &ours) == 0 &&
         theirs.st_ino == ours.st_ino;
}

Descriptor open_memory(int pid) {
  return Descriptor(open(path(pid, "mem").c_str(), O_RDWR | O_CLOEXEC));
}

bool write_memory(const Descriptor& memory, Address address, std::string_view bytes) {
  return pwrite(memory.number(), bytes.data(), bytes.size(), static_cast<off_t>(address.value())) ==
         std::ssize(bytes);
}

size_t read_whole_pieces(int pid, std::span<const Memory::Piece> pieces) {
  constexpr size_t kMostAtOnce = 256;
  iovec local[kMostAtOnce]{};
  iovec remote[kMostAtOnce]{};
  const size_t count = std::min(pieces.size(), kMostAtOnce);
  for (size_t index = 0; index < count; ++index) {
    const Memory::Piece& piece = pieces[index];
    local[index] = {piece.into.data(), piece.into.size()};
    remote[index] = {reinterpret_cast<void*>(piece.address.value()), piece.into.size()};
  }
  size_t bytes = std::max<ssize_t>(process_vm_readv(pid, local, count, remote, count, 0), 0);
  size_t filled = 0;
  while (filled < count && bytes >= local[filled].iov_len) bytes -= local[filled++].iov_len;
  return filled;
}

size_t read_memory(int pid, Address address, std::span<std::byte> into) {
  size_t done = 0;
  errno = 0;
  while (done < into.size()) {  // one call moves 2 GiB at most
    const iovec local{into.data() + done, into.size() - done};
    const iovec remote{reinterpret_cast<void*>(address.value() + done), local.iov_len};
    const ssize_t count = process_vm_readv(pid, &local, 1, &remote, 1, 0);
    if (count <= 0) break;
    done += count;
  }
  return done;
}

}  // namespace biopsy::proc
