#include "crystal/fibers/waits/events.h"

namespace biopsy::crystal {
namespace {

using Kind = Event::Kind;

std::optional<Duration> instant(uint64_t seconds, uint64_t nanoseconds) {
  if (seconds >= uint64_t{1} << 33 || nanoseconds >= 1'000'000'000) return std::nullopt;
  return std::chrono::seconds(seconds) + Duration(nanoseconds);
}

}  // namespace

std::optional<Event> read_libevent_event(const Memory& memory, Address address, Address owner) {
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
    if (raw.number(kHasDeadline) == 0 || raw[kNext]) return std::nullopt;
    event.is_linked = type == kSelectTimeout || raw[kHeapPrevious] || raw[kHeapChild];
    return event;
  }
  // Its ring's links lie in the middle of each node.
  if (word_at(memory, raw[kNext] + (kNext - kWord)) != address) return std::nullopt;
  event.kind = type == kIoRead ? Kind::kRead : Kind::kWrite;
  event.descriptor = static_cast<int>(raw.number(kDescriptor));
  return event;
}

}  // namespace biopsy::crystal
