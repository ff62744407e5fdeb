#pragma once

#include <optional>
#include <vector>

#include "crystal/fibers/waits/events.h"

namespace biopsy::crystal {

// A fiber's place among the waiters of one channel.
struct ChannelWait {
  Address channel;  // null if nothing on any stack leads to it
  Address node;
  bool sends = false;
  uint32_t items = 0;
  uint32_t capacity = 0;
};

struct MutexWait {
  Address mutex;
  Address owner;  // null if the mutex does not record it
};

// Where memory says that a fiber has signed up to be woken.
struct Evidence {
  std::optional<Event> event;  // a sleep, a descriptor, or the timeout of a select
  std::optional<MutexWait> mutex;
  std::vector<ChannelWait> channels;
  Address io;  // the IO object behind a descriptor, where it is known
  bool selects = false;
  bool on_condition = false;

  bool names_object() const { return mutex || !channels.empty() || on_condition || io; }
};

}  // namespace biopsy::crystal
