#include "crystal/fibers/waits/wait_objects.h"

#include <algorithm>

#include "crystal/values/containers.h"

namespace biopsy::crystal {
namespace {

constexpr uint32_t kEndOfIo = 48;

// The entries of a Hash(Thread, T), as words. A thread's entry is never deleted alone.
std::vector<Address> read_thread_values(const Memory& memory, Address hash, size_t entry_words) {
  constexpr uint32_t kEntries = 8, kSize = 24, kMostThreads = 1024;
  const Object header(memory, hash, kSize + kWord);
  if (!is_pointer(header[kEntries]) || header.number(kSize) > kMostThreads) return {};
  std::vector<Address> words(header.number(kSize) * entry_words);
  memory.read_some(header[kEntries], std::as_writable_bytes(std::span(words)));
  return words;
}

}  // namespace

void WaitObjects::examine(Address address) {
  if (!is_pointer(address) || address.value() % kObjectAlignment != 0) return;
  if (!examined_.insert(address).second) return;
  const Object object(memory_, address);
  if (!object.has_type() || object.type_id() == fiber_type_) return;
  if (read_channel(object) || read_queue_mutex(object) || read_ring_mutex(object)) return;
  if (read_evented_io(object, kWord) || read_evented_io(object, 2 * kWord)) return;
  read_io_with_one_waiter(object);
}

const Evidence* WaitObjects::evidence_on(Address fiber) const {
  const auto found = evidence_.find(fiber);
  return found != evidence_.end() ? &found->second : nullptr;
}

bool WaitObjects::is_fiber(Address address) const {
  return is_pointer(address) && memory_.try_read<uint32_t>(address) == fiber_type_;
}

// A Crystal::SpinLock is an object, or a number in a build for several threads and else nothing.
uint32_t WaitObjects::bytes_of_lock(Address first_word) const {
  if (first_word.value() % kObjectAlignment == 0 && Object(memory_, first_word, kWord).has_type()) {
    return kWord;
  }
  return is_built_for_threads_ ? sizeof(int32_t) : 0;
}

// A Deque of fibers, or a ring of nodes on their stacks.
std::vector<Address> WaitObjects::read_mutex_queue(Address queue) const {
  if (auto fibers = read_fiber_deque(memory_, queue, fiber_type_)) return std::move(*fibers);
  if (!is_fiber(word_at(memory_, queue + kChannelNodeFiber))) return {};
  std::vector<Address> ring = read_ring(memory_, queue);
  for (Address& node : ring) node = word_at(memory_, node + kChannelNodeFiber);
  return ring;
}

bool WaitObjects::read_channel(const Object& channel) {
  constexpr uint32_t kQueue = 8, kLock = 16;
  const uint32_t capacity_at = kLock + bytes_of_lock(channel[kLock]);
  const uint32_t senders = capacity_at == kLock ? 24 : 32;
  const uint32_t receivers = senders + kWord;
  const auto capacity = static_cast<int32_t>(channel.number(capacity_at));
  const bool closed = channel.byte(capacity_at + 4) != 0;
  if (closed || (capacity > 0) != static_cast<bool>(channel[kQueue])) return false;
  if (!channel[senders] && !channel[receivers]) return false;
  const auto queue = capacity > 0 ? memory_.try_read<Deque>(channel[kQueue]) : Deque{.type_id = 1};
  if (!queue || !queue->is_plausible() || queue->size > std::max(capacity, 0)) return false;

  std::vector<std::pair<Address, ChannelWait>> waiters;
  for (const uint32_t list : {senders, receivers}) {
    if (!channel[list]) continue;
    if (!is_fiber(word_at(memory_, channel[list] + kChannelNodeFiber))) return false;
    const std::vector<Address> ring = read_ring(memory_, channel[list]);
    if (ring.empty()) return false;
    for (const Address node : ring) {
      waiters.emplace_back(
          word_at(memory_, node + kChannelNodeFiber),
          ChannelWait{channel.address(), node, list == senders, static_cast<uint32_t>(queue->size),
                      static_cast<uint32_t>(std::max(capacity, 0))});
    }
  }
  for (const auto& [fiber, wait] : waiters) evidence_[fiber].channels.push_back(wait);
  return true;
}

// Mutex, until Sync::Mutex took its place.
bool WaitObjects::read_queue_mutex(const Object& mutex) {
  constexpr uint32_t kOwner = 8, kState = 16, kQueue = 24, kQueueCount = 32, kUnchecked = 2;
  if (mutex.number(kState) > 1 || mutex.number(kQueueCount) == 0 ||
      (mutex[kOwner] && !is_fiber(mutex[kOwner]))) {
    return false;
  }
  const uint32_t lock_bytes = bytes_of_lock(mutex[40]);
  const uint32_t protection = mutex.number(lock_bytes == kWord ? 48 : 36 + lock_bytes);
  if (protection > kUnchecked) return false;
  const std::vector<Address> queue = read_mutex_queue(mutex[kQueue]);
  if (queue.size() != mutex.number(kQueueCount)) return false;
  // An unchecked one keeps the last fiber that had to wait for it.
  const bool has_owner = protection != kUnchecked && mutex.number(kState) == 1;
  for (const Address fiber : queue) {
    evidence_[fiber].mutex = MutexWait{mutex.address(), has_owner ? mutex[kOwner] : Address()};
  }
  return true;
}

// Sync::Mutex
bool WaitObjects::read_ring_mutex(const Object& mutex) {
  constexpr uint32_t kType = 4, kBits = 16, kWaiters = 24, kOwner = 32, kLastType = 2;
  constexpr uint32_t kLocked = 1, kHasWaiters = 4;
  if (mutex.number(kType) > kLastType || (mutex.number(kBits) & kHasWaiters) == 0 ||
      !is_fiber(word_at(memory_, mutex[kWaiters] + kWaiterFiber))) {
    return false;
  }
  const bool has_owner = (mutex.number(kBits) & kLocked) != 0 && is_fiber(mutex[kOwner]);
  const std::vector<Address> ring = read_ring(memory_, mutex[kWaiters]);
  for (const Address node : ring) {
    evidence_[word_at(memory_, node + kWaiterFiber)].mutex =
        MutexWait{mutex.address(), has_owner ? mutex[kOwner] : Address()};
  }
  return !ring.empty();
}

// IO::Evented has four Hashes in a row: readers, writers, and the libevent event of each. In some
// builds a lock follows each.
bool WaitObjects::read_evented_io(const Object& io, uint32_t step) {
  const uint32_t readers = find_offset(kEndOfIo, [&](uint32_t offset) {
    std::array<uint32_t, 4> types{};
    for (uint32_t index = 0; index < types.size(); ++index) {
      if (!is_pointer(io[offset + index * step])) return false;
    }
    for (uint32_t index = 0; index < types.size(); ++index) {
      types[index] = memory_.try_read<uint32_t>(io[offset + index * step]).value_or(0);
    }
    return types[0] != 0 && types[0] == types[1] && types[1] != types[2] && types[2] == types[3];
  });
  if (readers == 0) return false;
  read_io_direction(io, readers, readers + 2 * step);
  read_io_direction(io, readers + step, readers + 3 * step);
  return true;
}

// In later releases it has one reader, one writer, and the event of each.
void WaitObjects::read_io_with_one_waiter(const Object& io) {
  find_offset(kEndOfIo, [&](uint32_t offset) {
    if (!is_pointer(io[offset + 2 * kWord]) || !is_fiber(io[offset])) return false;
    const auto event = read_libevent_event(memory_, io[offset + 2 * kWord], io.address());
    if (event && event->descriptor >= 0) {
      evidence_[io[offset]].event = event;
      evidence_[io[offset]].io = io.address();
    }
    return false;
  });
}

void WaitObjects::read_io_direction(const Object& io, uint32_t waiters, uint32_t events) {
  constexpr size_t kWordsOfADequeEntry = 3;
  constexpr size_t kMostWordsOfAnEventEntry = 5;
  std::optional<Event> event;
  for (const Address word : read_thread_values(memory_, io[events], kMostWordsOfAnEventEntry)) {
    if (!event) event = read_libevent_event(memory_, word, io.address());
  }
  if (!event || event->descriptor < 0) return;
  const std::vector<Address> words = read_thread_values(memory_, io[waiters], kWordsOfADequeEntry);
  for (size_t at = kWordsOfADequeEntry - 1; at < words.size(); at += kWordsOfADequeEntry) {
    for (const Address fiber :
         read_fiber_deque(memory_, words[at], fiber_type_).value_or(std::vector<Address>())) {
      evidence_[fiber].event = event;
      evidence_[fiber].io = io.address();
    }
  }
}

}  // namespace biopsy::crystal
