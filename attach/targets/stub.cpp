#include "attach/targets/stub.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "attach/arch/machine.h"
#include "attach/procfs/proc.h"
#include "target/symbols/loaded_image.h"

namespace biopsy {
namespace {

uint64_t rounded_up(uint64_t number, uint64_t unit) {
  return (number + unit - 1) / unit * unit;
}

// Also true of code that an earlier run wrote, or was killed while writing. What follows the code
// may be anything once the code is there.
bool is_free(std::string_view present, std::string_view code) {
  const auto is_zero = [](char found) { return found == 0; };
  return present.starts_with(code) ||
         (std::equal(code.begin(), code.end(), present.begin(),
                     [](char ours, char found) { return found == 0 || found == ours; }) &&
          std::ranges::all_of(present.substr(code.size()), is_zero));
}

// For `code` and the `more` bytes after it, ending `from_end` bytes before the padding does.
Address find_room(const Target& target, std::string_view code, uint64_t more, uint64_t from_end) {
  const uint64_t page = sysconf(_SC_PAGESIZE);
  const uint64_t room = rounded_up(code.size() + more, 16) + from_end;
  const auto fits_at = [&](Address start) {
    return is_free(target.read_bytes(start, code.size() + more), code);
  };
  const std::vector<LoadedImage> images = LoadedImage::all_in(target);
  // From the top, where the loader and the C library are, which are never unloaded.
  for (auto image = images.rbegin(); image != images.rend(); ++image) {
    const Address start = Address(rounded_up(image->end_of_code().value(), page)) - room;
    if (image->path() != "[vdso]" && start >= image->end_of_code() && fits_at(start)) return start;
  }
  // The kernel's own library has no data, so all zeros at its end are padding.
  for (const Mapping& mapping : target.mappings()) {
    if (mapping.path == "[vdso]" && fits_at(mapping.end - room)) return mapping.end - room;
  }
  throw Error(fmt::format("cannot copy {}: its code has no {} bytes of padding for us to use.",
                          target.name(), room));
}

}  // namespace

Address find_room_for_stub(const Target& target) {
  return find_room(target, machine::stub(), 0, 0);
}

Address find_room_for_entry(const Target& target) {
  return find_room(target, machine::entry(), machine::bytes_after_entry(),
                   rounded_up(machine::stub().size(), 16));
}

int find_idle_signal(int pid, uint64_t blocked) {
  const uint64_t taken = proc::status(pid).bits("SigCgt") | blocked;
  for (const int signal : {SIGURG, SIGWINCH, SIGCHLD}) {  // all are ignored by default
    if ((taken >> (signal - 1) & 1) == 0) return signal;
  }
  return SIGSTOP;
}

// For a copy, one that is blocked: it loses no time by it, and is in no restartable sequence.
// Never a copy's reaper: it has the stack pointer of the thread that made it, so a call there would
// overwrite that thread's frames. It has its thread pointer too, which gives away one in another
// stub.
const Thread& choose_stub_caller(const std::vector<Thread>& threads, Address stub,
                                 Intrusion intrusion) {
  if (intrusion == Intrusion::kInPlace) return threads.front();
  const auto blocked = std::find_if(threads.begin(), threads.end(), [&](const Thread& each) {
    const auto is_alike = [&](const Thread& other) {
      return other.registers.thread_pointer() == each.registers.thread_pointer();
    };
    return machine::system_call_of(each.registers) &&
           each.registers.program_counter() - stub >= machine::stub().size() &&
           std::ranges::count_if(threads, is_alike) == 1;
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
