#include "crystal/fibers/waits/events.h"

#include <linux/io_uring.h>
#include <poll.h>

#include <algorithm>

namespace biopsy::crystal {
namespace {

using Kind = Event::Kind;

std::optional<Duration> instant(uint64_t seconds, uint64_t nanoseconds) {
  if (seconds >= uint64_t{1} << 33 || nanoseconds >= 1'000'000'000) return std::nullopt;
  return std::chrono::seconds(seconds) + Duration(nanoseconds);
}

std::optional<Event> read_struct_event(const Memory& memory, Address address, Address owner) {
  constexpr uint32_t kFlags = 16, kArgument = 32, kDescriptor = 56, kEvents = 104, kTimeout = 112;
  constexpr uint8_t kTimed = 0x01, kInserted = 0x02, kActive = 0x08, kInitialized = 0x80;
  constexpr uint8_t kWrites = 0x04;
  const Object raw(memory, address, kTimeout + 2 * kWord);
  const uint8_t flags = raw.byte(kFlags);
  if (raw[kArgument] != owner || (flags & kInitialized) == 0 ||
      (flags & (kTimed | kInserted | kActive)) == 0) {
    return std::nullopt;
  }
  Event event{.descriptor = static_cast<int>(raw.number(kDescriptor)),
              .has_fired = (flags & kActive) != 0};
  if (event.descriptor >= 0) {
    event.kind = (raw.byte(kEvents) & kWrites) != 0 ? Kind::kWrite : Kind::kRead;
  }
  if ((flags & kTimed) != 0) {
    event.deadline = instant(raw[kTimeout].value(), raw[kTimeout + kWord].value() * 1000);
  }
  return event;
}

std::optional<io_uring_sqe> find_submission(const Memory& memory, Address event,
                                            std::span<const Mapping> queues) {
  constexpr uint64_t kMostEntries = 4096;
  std::optional<io_uring_sqe> found;
  for (const Mapping& queue : queues) {
    for (uint64_t index = 0; index < std::min(queue.size() / sizeof *found, kMostEntries);
         ++index) {
      const auto entry = memory.try_read<io_uring_sqe>(queue.start + index * sizeof *found);
      if (!entry || entry->user_data != event.value()) continue;
      // An earlier call may have had its event in the same place.
      if (found && (found->fd != entry->fd || found->opcode != entry->opcode ||
                    found->flags != entry->flags)) {
        return std::nullopt;
      }
      found = entry;
    }
  }
  return found;
}

std::optional<Kind> direction_of(const io_uring_sqe& entry) {
  switch (entry.opcode) {
    case IORING_OP_READ:
    case IORING_OP_RECVMSG:
    case IORING_OP_ACCEPT:
      return Kind::kRead;
    case IORING_OP_WRITE:
    case IORING_OP_SEND:
    case IORING_OP_CONNECT:
      return Kind::kWrite;
    case IORING_OP_POLL_ADD:
      return (entry.poll32_events & POLLOUT) != 0 ? Kind::kWrite : Kind::kRead;
    default:
      return std::nullopt;
  }
}

}  // namespace

std::optional<Event> read_libevent_event(const Memory& memory, Address address, Address owner) {
  if (const auto event = read_struct_event(memory, address, owner)) return event;
  const Object wrapper(memory, address, 2 * kWord);
  return wrapper.has_type() ? read_struct_event(memory, wrapper[kWord], owner) : std::nullopt;
}

std::optional<Event> read_ring_event(const Memory& memory, Address address, Address fiber,
                                     std::span<const Mapping> queues) {
  constexpr uint32_t kFiber = 8, kHasResult = 16, kHasDeadline = 32, kSeconds = 40;
  constexpr uint32_t kNanoseconds = 48, kLength = 80;
  enum Type : uint32_t { kCall, kSleep, kSelectTimeout };
  const Object raw(memory, address, kLength + 2 * kWord);
  const uint32_t type = raw.number(0);
  if (raw[kFiber] != fiber || type > kSelectTimeout || raw.number(kHasResult) != 0 ||
      (type == kSelectTimeout) != (raw.number(kHasDeadline) != 0)) {
    return std::nullopt;
  }
  if (type == kSelectTimeout) {
    return Event{.deadline = instant(raw[kSeconds].value(), raw.number(kNanoseconds)),
                 .ends_select = true};
  }
  const auto length = instant(raw[kLength].value(), raw[kLength + kWord].value());
  if (type == kSleep) {
    // The copy that its constructor left on the stack has no length.
    return length > Duration() ? std::optional(Event{.length = length}) : std::nullopt;
  }
  const auto entry = find_submission(memory, address, queues);
  const auto direction = entry ? direction_of(*entry) : std::nullopt;
  if (!entry || !direction) return std::nullopt;
  const bool has_timeout = (entry->flags & IOSQE_IO_LINK) != 0;
  return Event{
      .kind = *direction, .descriptor = entry->fd, .length = has_timeout ? length : std::nullopt};
}

std::optional<Event> read_polling_event(const Memory& memory, Address address, Address fiber) {
  constexpr uint32_t kFiber = 8, kHasIndex = 16, kDescriptor = 28, kHasDeadline = 32;
  constexpr uint32_t kSeconds = 40, kNanoseconds = 48, kTimedOut = 56, kNext = 72;
  constexpr uint32_t kHeapPrevious = 80, kHeapChild = 96;
  enum Type : uint32_t { kIoRead, kIoWrite, kSleep, kSelectTimeout };
  const Object raw(memory, address, kHeapChild + kWord);
  const uint32_t type = raw.number(0);
  const bool is_io = type == kIoRead || type == kIoWrite;
  if (raw[kFiber] != fiber || type > kSelectTimeout || raw.byte(kTimedOut) != 0 ||
      is_io != (raw.number(kHasIndex) != 0)) {
    return std::nullopt;
  }
  Event event;
  if (raw.number(kHasDeadline) != 0) {
    event.deadline = instant(raw[kSeconds].value(), raw.number(kNanoseconds));
  }
  if (!is_io) {
    if (!event.deadline || raw[kNext]) return std::nullopt;
    event.ends_select = type == kSelectTimeout;
    event.is_linked = event.ends_select || raw[kHeapPrevious] || raw[kHeapChild];
    return event;
  }
  // Its ring's links lie in the middle of each node.
  if (word_at(memory, raw[kNext] + (kNext - kWord)) != address) return std::nullopt;
  event.kind = type == kIoRead ? Kind::kRead : Kind::kWrite;
  event.descriptor = static_cast<int>(raw.number(kDescriptor));
  return event;
}

}  // namespace biopsy::crystal
