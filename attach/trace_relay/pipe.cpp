#include "attach/trace_relay/pipe.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>

#include "attach/procfs/proc.h"

namespace biopsy::tracing {
namespace {

using Ends = std::array<int, 2>;

// 0 unless it is a pipe.
uint64_t inode_of(int pid, int descriptor) {
  struct stat status {};
  const bool found = stat(proc::descriptor_path(pid, descriptor).c_str(), &status) == 0;
  return found && S_ISFIFO(status.st_mode) ? status.st_ino : 0;
}

}  // namespace

bool Pipe::is_open_in(int pid) const {
  return inode != 0 && inode_of(pid, read_end) == inode && inode_of(pid, write_end) == inode;
}

Pipe NewPipe::read(int pid, const Memory& memory) const {
  if (!page) return pipe;
  const auto ends = memory.read<Ends>(page);
  return ends[1] == 0 ? Pipe() : Pipe{ends[0], ends[1], inode_of(pid, ends[0])};
}

Pipe open_pipe(const HeldProcess& process, const std::function<void(const NewPipe&)>& note) {
  const auto checked = [&](int64_t result) {
    if (result >= 0) return static_cast<uint64_t>(result);
    throw Unsafe(fmt::format("process {} cannot make a pipe for its trace: {}.", process.pid,
                             describe_errno(static_cast<int>(-result))),
                 "It takes two free descriptors.");
  };
  const uint64_t page =
      checked(process.system_call({SYS_mmap, 0, sizeof(Ends), PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}}));
  const NewPipe coming{Address(page)};
  note(coming);
  const int64_t result = process.system_call({SYS_pipe2, page, O_NONBLOCK | O_CLOEXEC});
  const Pipe pipe = coming.read(process.pid, process.memory);
  note({.pipe = pipe});
  process.system_call({SYS_munmap, page, sizeof(Ends)});
  checked(result);
  return pipe;
}

void close_pipe(const HeldProcess& process, const Pipe& pipe) {
  for (const int end : {pipe.write_end, pipe.read_end}) {
    if (pipe.inode == 0 || inode_of(process.pid, end) != pipe.inode) continue;
    process.system_call({SYS_close, static_cast<uint64_t>(end)});
  }
}

}  // namespace biopsy::tracing
