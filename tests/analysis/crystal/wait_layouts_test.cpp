// The layouts that only some releases have, as bytes written down from their standard libraries.

#include <doctest/doctest.h>
#include <linux/io_uring.h>

#include <cstring>

#include "crystal/fibers/waits/wait_objects.h"
#include "target/memory/sampled_memory.h"

namespace biopsy::crystal {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kStart = 0x100000;
constexpr uint32_t kFiberType = 7;

uint64_t halves(uint32_t low, uint32_t high) {
  return uint64_t{high} << 32 | low;
}

struct Bytes {
  // Each object has 512 bytes, so its address can be known before it is made.
  uint64_t next() const { return kStart + used; }
  uint64_t add(const std::vector<uint64_t>& object) {
    std::ranges::copy(object, &words.at(used / 8));
    return kStart + std::exchange(used, used + 512);
  }
  uint64_t ring_of_one() { return add({next(), next(), waiter}); }
  uint64_t deque_of_one() { return add({9, halves(1, 4), add({waiter})}); }

  Evidence evidence(uint64_t object, bool is_built_for_threads = false) const {
    WaitObjects objects(memory, {.type_id = kFiberType}, is_built_for_threads);
    objects.examine(Address(object));
    const Evidence* found = objects.evidence_on(Address(waiter));
    return found != nullptr ? *found : Evidence();
  }

  std::vector<uint64_t> words = std::vector<uint64_t>(2048);
  MemoryView memory{Address(kStart), std::as_bytes(std::span(words))};
  uint64_t used = 0;
  uint64_t waiter = add({kFiberType});
  uint64_t owner = add({kFiberType});
  uint64_t lock = add({11});
};

TEST_CASE(
    "the middle of a channel is no channel, though a pointer's lower half is a small number") {
  constexpr uint64_t kHeap = uint64_t{0x7f12} << 32;
  constexpr uint64_t kFiber = kHeap + 16, kLock = kHeap + 32, kRing = kHeap + 48,
                     kChannel = kHeap + 80;
  std::vector<uint64_t> words{0,      0, kFiberType, 0, 11,    0, kRing, kRing,
                              kFiber, 0, 12,         0, kLock, 0, 0,     kRing};
  words.resize(128);
  const MemoryView memory(Address(kHeap), std::as_bytes(std::span(words)));
  WaitObjects objects(memory, {.type_id = kFiberType}, false);
  objects.examine(Address(kChannel + 16));
  CHECK(objects.evidence_on(Address(kFiber)) == nullptr);
  objects.examine(Address(kChannel));
  REQUIRE(objects.evidence_on(Address(kFiber)) != nullptr);
  CHECK(objects.evidence_on(Address(kFiber))->channels.at(0).channel == Address(kChannel));
}

TEST_CASE("a channel is read whether its lock is an object, a number or nothing") {
  Bytes bytes;
  const uint64_t ring = bytes.ring_of_one();
  const auto sends = [&](const std::vector<uint64_t>& channel, bool is_built_for_threads) {
    return bytes.evidence(bytes.add(channel), is_built_for_threads).channels.at(0).sends;
  };
  CHECK(sends({20, 0, bytes.lock, 0, ring, 0}, false));
  CHECK(!sends({20, 0, bytes.lock, 0, 0, ring}, true));
  CHECK(sends({20, 0, 0, 0, ring, 0}, true));
  CHECK(!sends({20, 0, 0, 0, ring}, false));
}

TEST_CASE("a mutex is read whether its waiters are in a Deque or a ring") {
  Bytes bytes;
  const auto owner_of = [&](const std::vector<uint64_t>& mutex) {
    return bytes.evidence(bytes.add(mutex)).mutex.value_or(MutexWait{{}, Address(1)}).owner.value();
  };
  CHECK(owner_of({21, bytes.owner, 1, bytes.deque_of_one(), 1, bytes.lock, 0}) == bytes.owner);
  CHECK(owner_of({21, bytes.owner, 1, bytes.deque_of_one(), 1}) == bytes.owner);
  CHECK(owner_of({21, bytes.owner, 1, bytes.ring_of_one(), 1}) == bytes.owner);
  CHECK(owner_of({21, bytes.owner, 1, bytes.ring_of_one(), halves(1, 2)}) == 0);  // unchecked
  CHECK(owner_of({21, bytes.owner, 1, bytes.ring_of_one(), 2}) == 1);  // its count disagrees

  const uint64_t node = bytes.add({bytes.next(), bytes.next(), 0, 0, bytes.waiter});
  CHECK(owner_of({22, 0, 5, node, bytes.owner}) == bytes.owner);  // Sync::Mutex
}

TEST_CASE("an IO with one reader leads to libevent's event through its wrapper") {
  Bytes bytes;
  const uint64_t io = bytes.next() + 1024;
  const uint64_t wrapper = bytes.add({23, bytes.add({0, 0, 0x82, 0, io, 0, 0, 12})});
  bytes.add({24, 0, 0, 0, 0, 0, 0, bytes.waiter, 0, wrapper});
  CHECK(bytes.evidence(io).event.value_or(Event()).descriptor == 12);
}

TEST_CASE("a timer of Crystal's own loop has a deadline, and one of io_uring a length") {
  Bytes bytes;
  const Address fiber(bytes.waiter);
  const Address polled(bytes.add({2, bytes.waiter, 0, 0, 30, 100, 5}));
  CHECK(read_polling_event(bytes.memory, polled, fiber).value_or(Event()).deadline == 100s + 5ns);

  const auto of_ring = [&](uint64_t result_tag, uint64_t seconds) {
    const Address event(bytes.add({1, bytes.waiter, result_tag, 0, 0, 0, 0, 0, 0, 0, seconds}));
    return read_ring_event(bytes.memory, event, fiber, {});
  };
  CHECK(of_ring(0, 60).value_or(Event()).length == 60s);
  CHECK(!of_ring(3, 60));
  CHECK(!of_ring(0, 0));
}

TEST_CASE("a call through io_uring gets its descriptor from its entry, while that lasts") {
  Bytes bytes;
  const Address event(bytes.add({0, bytes.waiter}));
  const Address queue(bytes.add({halves(IORING_OP_WRITE, 9), 0, 0, 0, event.value()}));
  const std::vector<Mapping> queues{{queue, queue + 512}};
  const Event found =
      read_ring_event(bytes.memory, event, Address(bytes.waiter), queues).value_or(Event());
  CHECK((found.kind == Event::Kind::kWrite && found.descriptor == 9));
  CHECK(!read_ring_event(bytes.memory, event, Address(bytes.waiter), {}));
}

}  // namespace
}  // namespace biopsy::crystal
