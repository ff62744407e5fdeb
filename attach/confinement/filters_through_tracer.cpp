#include "attach/confinement/filters_through_tracer.h"

#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include <cerrno>

#include "attach/guardian/client.h"
#include "attach/procfs/proc.h"
#include "attach/targets/ptrace_target.h"
#include "attach/targets/stub.h"

namespace biopsy {

std::optional<std::vector<SeccompFilter>> read_filters_through_tracer(const std::string& executable,
                                                                      int thread) try {
  const int tracer = proc::tracer_of(thread);
  const proc::Fields status = proc::status(tracer);
  if (!status.has_capability(CAP_SYS_ADMIN) || status.number("Seccomp") != 0U ||
      status.number("Tgid") != tracer) {
    return std::nullopt;
  }
  const guardian::Subject subject{tracer, {}, find_room_for_stub(PtraceTarget(tracer, executable))};
  Monitor silent;
  auto filters =
      guardian::Client(executable).request(guardian::ReadFilters{subject, thread}, silent);
  return filters.empty() ? std::nullopt : std::optional(std::move(filters));
} catch (const Error&) {
  return std::nullopt;
}

std::vector<SeccompFilter> read_filters_in(const HeldProcess& tracer, int thread) {
  constexpr uint64_t kBytes = BPF_MAXINSNS * sizeof(sock_filter);
  const int64_t mapped = tracer.system_call(
      {SYS_mmap, 0, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, ~uint64_t{0}});
  if (mapped < 0) return {};
  const Address buffer(mapped);
  std::vector<SeccompFilter> filters;
  int64_t length = 0;
  while ((length = tracer.system_call({SYS_ptrace, PTRACE_SECCOMP_GET_FILTER,
                                       static_cast<uint64_t>(thread), filters.size(),
                                       buffer.value()})) > 0) {
    tracer.memory.read_exactly(buffer,
                               std::as_writable_bytes(std::span(filters.emplace_back(length))));
  }
  tracer.system_call({SYS_munmap, buffer.value(), kBytes});
  return length == -ENOENT ? filters : std::vector<SeccompFilter>();
}

}  // namespace biopsy
