#include "ruby/fibers/system_call.h"

#include <linux/futex.h>

#include <algorithm>

namespace biopsy::ruby {
namespace {

constexpr std::string_view kOnADescriptor[] = {"read",    "write",   "writev",  "recvfrom",
                                               "recvmsg", "sendto",  "sendmsg", "accept",
                                               "accept4", "connect", "flock"};

std::optional<Duration> time_at(const Memory& memory, uint64_t address) {
  constexpr uint64_t kMostSeconds = 1ULL << 32;
  const auto time = memory.try_read<timespec>(Address(address));
  if (!time || static_cast<uint64_t>(time->tv_sec) > kMostSeconds ||
      static_cast<uint64_t>(time->tv_nsec) > 1'000'000'000) {
    return std::nullopt;
  }
  return std::chrono::seconds(time->tv_sec) + Duration(time->tv_nsec);
}

}  // namespace

std::optional<SystemCall> system_call_of(const Registers& registers, const Memory& memory) {
  if (!registers.is_in_system_call()) return std::nullopt;
  const std::string_view name = registers.name_of_call();
  const auto argument = [&](size_t index) { return registers.call_argument(index); };
  SystemCall call{.is_blocked = registers.is_blocked()};
  if (std::ranges::count(kOnADescriptor, name) > 0) {
    if (registers.phase != Registers::Phase::kReturned)
      call.descriptor = static_cast<int>(argument(0));
    call.is_untimed = true;
    call.is_file_lock = name == "flock";
  } else if (name == "wait4" || name == "waitid") {
    call.is_untimed = true;
  } else if (name == "poll") {
    call.is_untimed = static_cast<int>(argument(2)) < 0;
  } else if (name == "ppoll") {
    // The kernel writes back what is left of the timeout when a stop interrupts the call.
    call.time_left = time_at(memory, argument(2));
    call.is_untimed = argument(2) == 0;
  } else if (name == "futex" || name == "restart_syscall") {
    // The latter comes after an earlier stop, with the arguments still in place.
    const auto operation = static_cast<uint32_t>(argument(1));
    if (operation == FUTEX_WAIT_BITSET_PRIVATE &&
        static_cast<uint32_t>(argument(5)) == FUTEX_BITSET_MATCH_ANY) {
      call.deadline = time_at(memory, argument(3));
    }
    if (operation == FUTEX_WAIT_PRIVATE) call.most_left = time_at(memory, argument(3));  // musl's
    // Of the calls that are restarted so, only poll() may have no time limit, which is -1.
    call.is_untimed =
        name == "futex" ? argument(3) == 0
                        : !call.deadline && !call.most_left && static_cast<int>(argument(2)) == -1;
  }
  return call;
}

}  // namespace biopsy::ruby
