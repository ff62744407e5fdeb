#include "attach/allocation_hooks/ring_reader.h"

#include <algorithm>
#include <cstring>

#include "attach/arch/bytes.h"
#include "target/copy.h"

namespace biopsy::agent {
namespace {

constexpr size_t kHeaderWords = sizeof(Header) / sizeof(uint64_t);
constexpr size_t kReleaseWords = sizeof(ReleaseRecord) / sizeof(uint64_t);
constexpr size_t kSampleWords = sizeof(SampleRecord) / sizeof(uint64_t);

void check_length(uint64_t words) {
  if (words == kHeaderWords || words == kReleaseWords) return;
  if (words >= kSampleWords && words <= kMostRecordWords) return;
  throw Error("the process has overwritten the hooks' buffer.",
              "Something in it writes to memory that is not its own.");
}

// The first `count` of `rest`, or as many as it has.
template <typename T>
std::span<T> take(std::span<T>& rest, size_t count) {
  const std::span<T> taken = rest.first(std::min(count, rest.size()));
  rest = rest.subspan(taken.size());
  return taken;
}

// What the words lack is zero.
template <typename Record>
Record start_of(std::span<const uint64_t> words) {
  Record record{};
  std::memcpy(static_cast<void*>(&record), words.data(),
              std::min(sizeof record, words.size_bytes()));
  return record;
}

}  // namespace

RingReader::RingReader(Shared& shared, bool every, Stacks stacks,
                       std::function<bool(const Backtrace&)> is_inner_call)
    : shared_(shared),
      mode_(every ? Mode::kEvery : Mode::kSample),
      stacks_(std::move(stacks)),
      is_inner_call_(std::move(is_inner_call)) {
  renew_lease();
}

void RingReader::drain(AllocationHooks::Listener& listener) {
  // No further than what is there now, or a busy target would keep us here.
  const uint64_t end = std::min(load(shared_.reserved), consumed_ + kRingWords);
  while (consumed_ < end) {
    uint64_t* start = &shared_.ring[consumed_ % kRingWords];
    const uint64_t words = load(*start);
    if (words == 0) break;  // still being written
    check_length(words);
    const std::span record(start, words);
    pass_on(record, listener);
    std::ranges::fill(record, 0);
    consumed_ += words;
    store(shared_.consumed, consumed_);
  }
  renew_lease();
}

void RingReader::pass_on(std::span<const uint64_t> words, AllocationHooks::Listener& listener) {
  const auto release = start_of<ReleaseRecord>(words);
  const Address object(~release.header.hidden);
  if (words.size() == kReleaseWords) {
    if (release.bytes != 0) return listener.unmapped(object, release.bytes);
    // A later sample there is of the resized block, or of another thread's.
    const auto sample = watched_.find(object);
    if (sample != watched_.end() && sample->second + 1 >= release.resized_at) return;
  }
  if (watched_.erase(object) != 0) {
    unwatch(object);
    listener.reused(object);
  }
  if (words.size() < kSampleWords) return;

  const auto record = start_of<SampleRecord>(words);
  words = words.subspan(kSampleWords);
  const auto addresses = take(words, record.frames);
  std::span<const std::byte> rest = std::as_bytes(words);
  const InterpreterRecord& vm = record.interpreter;
  const AllocationHooks::InterpreterStack interpreter{Address(vm.context), Address(vm.start),
                                                      vm.bytes, take(rest, vm.value_bytes),
                                                      take(rest, vm.frame_bytes)};
  const Backtrace& stack = stacks_.read(record, addresses, rest);
  const bool is_watched = !record.call.is_of_mappings();
  // The allocator that was called first reports the same memory next.
  if (is_inner_call_(stack)) {
    if (is_watched) unwatch(object);
    return;
  }

  const auto bytes = static_cast<double>(record.bytes) + 1;
  const double weight = std::max(1.0, static_cast<double>(record.interval) / bytes);
  // One huge object is one sample, and no reason to take fewer.
  pacer_.count(std::min(weight * bytes, 2 * static_cast<double>(record.interval) + 256));
  if (is_watched) watched_[object] = consumed_;
  listener.allocated({object, record.bytes, weight, &stack, record.call, interpreter});
}

// The copy's hooks get a buffer of their own, in which they sample nothing.
void RingReader::follow_in(Copy& copy, Address state, const std::function<void()>& work,
                           AllocationHooks::Listener& listener) {
  constexpr size_t kPiece = 64 << 10;
  const Address buffer = copy.allocate(kSharedBytes);
  for (size_t at = 0; at < sizeof shared_.watched; at += kPiece) {
    copy.write(buffer + offsetof(Shared, watched) + at,
               {reinterpret_cast<const char*>(&shared_.watched[at]), kPiece});
  }
  copy.write(buffer + offsetof(Shared, mode), bytes_of(Mode::kEvery));
  copy.write_word(state + offsetof(AgentState, shared), buffer.value());
  work();

  if (copy.read<uint64_t>(buffer + offsetof(Shared, lapses)) != 0) {
    throw Error("the copy freed more than the hooks' buffer holds.");
  }
  std::vector<uint64_t> ring(
      std::min(copy.read<uint64_t>(buffer + offsetof(Shared, reserved)), kRingWords));
  copy.read_exactly(buffer + offsetof(Shared, ring), std::as_writable_bytes(std::span(ring)));
  for (std::span<const uint64_t> rest = ring; !rest.empty() && rest[0] != 0;) {
    check_length(rest[0]);
    const auto record = take(rest, rest[0]);
    // What it resizes on its way to a safe place stays alive.
    const bool is_unmapping =
        record.size() == kReleaseWords && start_of<ReleaseRecord>(record).bytes != 0;
    if (record.size() == kHeaderWords || is_unmapping) pass_on(record, listener);
  }
}

void RingReader::unwatch(Address object) {
  shared_.count_watcher(object.value(), -1);
}

void RingReader::renew_lease() {
  uint64_t interval = mode_ == Mode::kEvery ? 1 : pacer_.interval(Clock::now(), watched_.size());
  // The agent thins its samples step by step as the ring fills. It has no room to start that anew
  // in a ring that is still far from empty.
  if (mode_ == Mode::kSample && load(shared_.reserved) - consumed_ > kRingWords / 4) {
    interval = std::max(interval, load(shared_.interval));
  }
  store(shared_.salt, uint64_t{salts_()} | 1);  // first, since without one every draw is zero
  store(shared_.interval, sampling_ ? interval : kNever);
  store(shared_.unattended, uint64_t{0});
  store(shared_.unattended_since, uint64_t{0});
  store(shared_.backlog, uint64_t{0});
  store(shared_.mode, mode_);
}

void RingReader::stop_sampling() {
  sampling_ = false;
  renew_lease();
}

void RingReader::stop() {
  mode_ = Mode::kInert;
  renew_lease();
}

}  // namespace biopsy::agent
