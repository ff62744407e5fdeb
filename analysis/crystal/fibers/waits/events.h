#pragma once

#include <optional>
#include <span>

#include "base/duration.h"
#include "crystal/values/object.h"
#include "target/memory/mapping.h"

namespace biopsy::crystal {

// Something that an event loop has been asked to wait for.
struct Event {
  enum class Kind : uint8_t { kRead, kWrite, kTimer };

  Kind kind = Kind::kTimer;
  int descriptor = -1;
  std::optional<Duration> deadline;  // by the clock of its loop
  std::optional<Duration> length;    // of a wait whose deadline only the kernel knows
  bool ends_select = false;
  bool has_fired = false;  // and its fiber is about to be queued

  // Whether the loop is known to hold it. The only timer of Crystal's own loop has no links, and
  // neither has a copy that an earlier sleep left on the stack.
  bool is_linked = true;
};

// libevent's `struct event`, or the object that wraps it, if it is pending and its callback's
// argument is `owner`.
std::optional<Event> read_libevent_event(const Memory& memory, Address address, Address owner);

// Crystal::EventLoop::Polling::Event, if it is pending for `fiber`. Its second word is the fiber.
std::optional<Event> read_polling_event(const Memory& memory, Address address, Address fiber);

// Crystal::EventLoop::IoUring::Event, whose second word is the fiber too. What a call is for stands
// only in its entry of one of the `queues`, until later entries take its place.
std::optional<Event> read_ring_event(const Memory& memory, Address address, Address fiber,
                                     std::span<const Mapping> queues);

}  // namespace biopsy::crystal
