#include "attach/allocation_hooks/plant.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/hooks.h"
#include "attach/arch/machine.h"
#include "attach/procfs/proc.h"

namespace biopsy::agent {
namespace {

constexpr uint64_t kPrivateBytes = kCodeBytes + kLargestPage;
constexpr uint64_t kNoFile = ~uint64_t{0};

// Below the code, where neither a heap nor a stack grows. Gigabytes may lie there without a gap,
// and then it goes above the libraries, far from where the stack can reach.
Address free_place_by(const std::vector<Mapping>& mappings, Address near) {
  const uint64_t reach = reach_of_near_jump() / 2;
  for (auto above = mappings.rbegin(); above != mappings.rend(); ++above) {
    const Address floor = std::next(above) == mappings.rend() ? Address() : std::next(above)->end;
    if (above->start <= near && near - above->start < reach &&
        above->start - floor >= 4 * kPrivateBytes) {
      return above->start - 2 * kPrivateBytes;
    }
  }
  for (size_t index = 1; near && index < mappings.size(); ++index) {
    const Address floor = mappings[index - 1].end;
    if (floor > near && mappings[index].start - floor >= 4 * kPrivateBytes) {
      return floor + kPrivateBytes;
    }
  }
  return {};
}

uint64_t checked(const HeldProcess& process, int64_t result, std::string_view job) {
  if (result >= 0) return result;
  throw Unsafe(fmt::format("process {} cannot {} for the hooks: {}.", process.pid, job,
                           describe_errno(static_cast<int>(-result))),
               "It takes Linux 4.14, 16 MiB of address space and one free descriptor.");
}

Address map(const HeldProcess& process, Address at, uint64_t bytes, uint64_t protection,
            uint64_t flags, uint64_t file = kNoFile) {
  return Address(
      checked(process, process.system_call({SYS_mmap, at.value(), bytes, protection, flags, file}),
              "map memory"));
}

Address map_code(const HeldProcess& process, std::string_view code, Address wanted) {
  constexpr uint64_t kFlags = MAP_PRIVATE | MAP_ANONYMOUS;
  const Address base = map(process, wanted, kPrivateBytes, PROT_READ | PROT_EXEC, kFlags);
  const Address state =
      map(process, base + kCodeBytes, kLargestPage, PROT_READ | PROT_WRITE, kFlags | MAP_FIXED);
  checked(process, process.system_call({SYS_madvise, state.value(), kLargestPage, MADV_WIPEONFORK}),
          "keep memory from its children");
  process.write(base, code);
  return base;
}

// It is sized here, since the target would get a signal if that were over a limit of its own. The
// seal keeps either side from making the other fault.
Descriptor open_shared_file(int pid, int descriptor) {
  Descriptor file(open(proc::descriptor_path(pid, descriptor).c_str(), O_RDWR | O_CLOEXEC));
  if (!file || ftruncate(file.number(), kSharedBytes) != 0 ||
      fcntl(file.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    throw Error(
        fmt::format("cannot share memory with process {}: {}.", pid, describe_errno(errno)));
  }
  return file;
}

// A thread in a signal's handler has its real program counter on its stack. Other stacks are not
// searched, since they keep such addresses for long.
bool may_be_in_agent(const HeldProcess& process, const Thread& thread, Address code) {
  const auto is_inside = [&](Address at) { return at - code < kCodeBytes; };
  if (is_inside(thread.registers.program_counter())) return true;
  if (!proc::blocks_signals(thread.id)) return false;
  std::vector<uint64_t> stack((16 << 10) / sizeof(uint64_t));
  process.memory.read_some(thread.registers.stack_pointer(),
                           std::as_writable_bytes(std::span(stack)));
  return std::ranges::any_of(machine::interrupted_places(stack), is_inside);
}

void close_shared_files(const HeldProcess& process) {
  const std::string ours = fmt::format("/memfd:{} (deleted)", kSharedName);
  for (const int number : proc::numbered_entries(proc::path(process.pid, "fd"))) {
    std::error_code ignored;
    if (std::filesystem::read_symlink(proc::descriptor_path(process.pid, number), ignored) ==
        ours) {
      process.system_call({SYS_close, static_cast<uint64_t>(number)});
    }
  }
}

}  // namespace

Site find_site(const Memory& memory, const std::vector<Mapping>& mappings, std::string_view code,
               Address near) {
  Site site{.wanted = free_place_by(mappings, near)};
  for (const Mapping& mapping : mappings) {
    if (mapping.shared && mapping.size() == kSharedBytes &&
        mapping.path == std::string("/memfd:") + kSharedName) {
      site.shared = mapping.start;
    }
    if (!mapping.executable || mapping.writable || !mapping.path.empty()) continue;
    // The kernel may have merged it with other code below.
    if (mapping.size() >= kCodeBytes &&
        memory.read_bytes(mapping.end - kCodeBytes, code.size()) == code) {
      site.code = mapping.end - kCodeBytes;
    }
  }
  return site;
}

Descriptor plant(const HeldProcess& process, std::string_view code, Site& site) {
  if (!site.code) site.code = map_code(process, code, site.wanted);
  const Address state = site.code + kCodeBytes;
  if (process.memory.read<uint64_t>(state + offsetof(AgentState, inside)) != 0) return {};

  const Address name = state + sizeof(AgentState);
  process.write(name, {kSharedName, sizeof kSharedName});
  const uint64_t descriptor = checked(
      process,
      process.system_call({SYS_memfd_create, name.value(), MFD_CLOEXEC | MFD_ALLOW_SEALING}),
      "make a buffer");
  Descriptor file;
  try {
    file = open_shared_file(process.pid, static_cast<int>(descriptor));
    site.shared = map(process, site.shared, kSharedBytes, PROT_READ | PROT_WRITE,
                      MAP_SHARED | (site.shared ? MAP_FIXED : 0), descriptor);
  } catch (const Error&) {
    process.system_call({SYS_close, descriptor});
    throw;
  }
  process.system_call({SYS_close, descriptor});
  site.may_have_descriptor = false;
  return file;
}

bool unplant(const HeldProcess& process, const std::vector<Thread>& threads, const Site& site) {
  if (!site.code) return true;
  const auto state = process.memory.read<AgentState>(site.code + kCodeBytes);
  const auto is_inside = [&](const Thread& one) {
    return may_be_in_agent(process, one, site.code);
  };
  if (state.shared != nullptr || state.inside != 0 || std::ranges::any_of(threads, is_inside)) {
    return false;
  }
  if (site.may_have_descriptor) close_shared_files(process);
  if (site.shared) process.system_call({SYS_munmap, site.shared.value(), kSharedBytes});
  return true;
}

}  // namespace biopsy::agent
