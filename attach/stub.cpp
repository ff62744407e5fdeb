#include "attach/stub.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "attach/machine.h"
#include "attach/proc.h"
#include "target/loaded_image.h"

namespace biopsy {
namespace {

// Also true of a stub that an earlier run wrote, or was killed while writing.
bool is_free(std::string_view present, std::string_view stub) {
  return std::equal(present.begin(), present.end(), stub.begin(),
                    [](char found, char ours) { return found == 0 || found == ours; });
}

}  // namespace

Address find_room_for_stub(const Target& target) {
  const std::string_view stub = machine::stub();
  const uint64_t page = sysconf(_SC_PAGESIZE);
  const uint64_t room = (stub.size() + 15) / 16 * 16;
  const std::vector<LoadedImage> images = LoadedImage::all_in(target);
  // From the top, where the loader and the C library are, which are never unloaded.
  for (auto image = images.rbegin(); image != images.rend(); ++image) {
    const Address start = Address((image->end_of_code().value() + page - 1) / page * page) - room;
    if (image->path() != "[vdso]" && start >= image->end_of_code() &&
        is_free(target.read_bytes(start, stub.size()), stub)) {
      return start;
    }
  }
  // The kernel's own library has no data, so all zeros at its end are padding.
  for (const Mapping& mapping : target.mappings()) {
    const Address start = mapping.end - room;
    if (mapping.path == "[vdso]" && is_free(target.read_bytes(start, stub.size()), stub)) {
      return start;
    }
  }
  throw Error(fmt::format("cannot copy {}: its code has no {} bytes of padding for us to use.",
                          target.name(), room));
}

// For a copy, one that is blocked: it loses no time by it, and is in no restartable sequence.
const Thread& choose_stub_caller(const std::vector<Thread>& threads, Intrusion intrusion) {
  if (intrusion == Intrusion::kInPlace) return threads.front();
  const auto blocked = std::find_if(threads.begin(), threads.end(), [](const Thread& each) {
    return machine::system_call_of(each.registers).has_value();
  });
  return blocked != threads.end() ? *blocked : threads.front();
}

uint64_t tracer_for_copy_of(int pid) {
  return proc::shares_namespace(pid, "pid") ? getpid() : 0;
}

StubResult decode_stub_result(int pid, int64_t result) {
  if (result > 0) return {static_cast<int>(result & 0xffffffff), static_cast<int>(result >> 32)};
  const int error = static_cast<int>(-result);
  const std::string reason = error == EAGAIN   ? "it is at its limit of processes and threads"
                             : error == ENOMEM ? "the kernel will not commit the memory"
                                               : "clone failed: " + describe_errno(error);
  throw Unsafe(fmt::format("cannot copy process {}: {}.", pid, reason),
               "Raise that limit and try again.");
}

}  // namespace biopsy
