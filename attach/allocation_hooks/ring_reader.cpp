#include "attach/allocation_hooks/ring_reader.h"

#include <algorithm>
#include <cstring>

namespace biopsy::agent {
namespace {

constexpr size_t kHeaderWords = sizeof(Header) / sizeof(uint64_t);
constexpr size_t kSampleWords = sizeof(SampleRecord) / sizeof(uint64_t);

}  // namespace

RingReader::RingReader(Shared& shared, bool every, Unwinder& unwinder,
                       std::function<bool(Address)> is_inner_call)
    : shared_(shared),
      mode_(every ? Mode::kEvery : Mode::kSample),
      stacks_(shared, unwinder),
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
    if (words != kHeaderWords && (words < kSampleWords || words > kMostRecordWords)) {
      throw Error("the process has overwritten the hooks' buffer.",
                  "Something in it writes to memory that is not its own.");
    }
    const std::span record(start, words);
    pass_on(record, listener);
    std::ranges::fill(record, 0);
    consumed_ += words;
    store(shared_.consumed, consumed_);
  }
  renew_lease();
}

void RingReader::pass_on(std::span<const uint64_t> words, AllocationHooks::Listener& listener) {
  SampleRecord record{};
  std::memcpy(&record, words.data(), std::min(sizeof record, words.size_bytes()));
  const Address object(~record.header.hidden);
  if (watched_.erase(object) != 0) {
    unwatch(object);
    listener.reused(object);
  }
  if (words.size() == kHeaderWords) return;

  const Backtrace& stack = stacks_.read(record, words.subspan(kSampleWords));
  // The allocator that was called first reports the same object next. One helper may lie between.
  const auto innermost =
      std::span(stack.instructions).first(std::min<size_t>(2, stack.instructions.size()));
  if (std::ranges::any_of(innermost, is_inner_call_)) return unwatch(object);

  const auto bytes = static_cast<double>(record.bytes) + 1;
  const double weight = std::max(1.0, static_cast<double>(record.interval) / bytes);
  // One huge object is one sample, and no reason to take fewer.
  pacer_.count(std::min(weight * bytes, 2 * static_cast<double>(record.interval) + 256));
  watched_.insert(object);
  listener.allocated({object, record.bytes, weight, &stack});
}

void RingReader::unwatch(Address object) {
  __atomic_sub_fetch(&shared_.watchers_of(object.value()), 1, __ATOMIC_RELAXED);
}

void RingReader::renew_lease() {
  const uint64_t interval =
      mode_ == Mode::kEvery ? 1 : pacer_.interval(Clock::now(), watched_.size());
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
