#include "ruby/profiler/stack_copy.h"

#include <algorithm>
#include <array>

namespace biopsy::ruby {
namespace {

constexpr uint64_t kLargestStack = 256 << 20;

std::span<std::byte> bytes_of(uint64_t& word) {
  return std::as_writable_bytes(std::span(&word, 1));
}

std::span<std::byte> sized(std::vector<uint64_t>& words, uint64_t bytes) {
  words.resize(bytes / 8);
  return std::as_writable_bytes(std::span(words));
}

// It grows at once and shrinks slowly, since a stack that was deep will be so again.
uint64_t room_for(uint64_t needed, uint64_t last_room, uint64_t most) {
  constexpr uint64_t kSpare = 1024;
  return std::min(std::max(needed + kSpare, last_room - last_room / 32), most) / 8 * 8;
}

}  // namespace

bool StackCopy::take(Address context, Address thread, Extent& extent) {
  // To find the stack, to fit its frames, to fit its values, and once more if it grows meanwhile.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const Outcome outcome = try_take(context, thread, extent);
    if (outcome != Outcome::kLarger) return outcome == Outcome::kTaken;
  }
  return false;
}

StackCopy::Outcome StackCopy::try_take(Address context, Address thread, Extent& extent) {
  extent_ = extent;
  const Address end = extent.start + extent.bytes;
  const Address frames_start = end - extent.frame_bytes;
  const uint64_t header_bytes =
      std::max({at_.context_stack, at_.context_stack_words, at_.context_frame}) + 8;
  uint64_t top = 0;
  uint64_t later_top = 0;
  uint64_t current = context.value();

  // The innermost values come last and the innermost frames first, so with the pointer to the
  // innermost frame between them, all that changes quickly is read at nearly one instant.
  std::array<Memory::Piece, 9> pieces{{
      {context, sized(header_, header_bytes)},
      {frames_start, sized(earlier_frames_, extent.frame_bytes)},
      {extent.start, sized(values_, extent.value_bytes)},
      {context + at_.context_frame, bytes_of(top)},
      {frames_start, sized(frames_, extent.frame_bytes)},
      {context + at_.context_frame, bytes_of(later_top)},
      {frames_start, sized(later_frames_, extent.frame_bytes)},
      {thread + at_.thread_context, bytes_of(current).first(thread ? 8 : 0)},
      {collection_count_, bytes_of(collections_).first(collection_count_ ? 8 : 0)},
  }};
  const auto total = [&] {
    size_t bytes = 0;
    for (const Memory::Piece& piece : pieces) bytes += piece.into.size();
    return bytes;
  };
  const size_t wanted = total();
  memory_.read_pieces(pieces);
  if (pieces[0].into.size() != header_bytes || current != context.value()) return Outcome::kFailed;

  const Address start(header_[at_.context_stack / 8]);
  const uint64_t words = header_[at_.context_stack_words / 8];
  const Address earlier_top(header_[at_.context_frame / 8]);
  if (!start || words == 0) {  // its thread is starting or ending
    depth_ = least_depth_ = 0;
    return Outcome::kTaken;
  }
  if (words > kLargestStack / 8) return Outcome::kFailed;
  if (start != extent.start || words * 8 != extent.bytes) {
    const uint64_t room = room_for(start + words * 8 - earlier_top, 0, words * 8);
    extent = {.start = start, .bytes = words * 8, .frame_bytes = room, .value_bytes = room};
    return Outcome::kLarger;
  }
  const uint64_t used = end - Address(top);
  if (total() != wanted || used > extent.bytes || used % at_.frame_bytes != 0) {
    return Outcome::kFailed;
  }
  extent.frame_bytes = room_for(used, extent.frame_bytes, extent.bytes);
  if (used > extent_.frame_bytes) return Outcome::kLarger;

  // The outermost frame is a placeholder.
  const auto depth_of = [&](uint64_t bytes) {
    return std::max<uint64_t>(bytes / at_.frame_bytes, 1) - 1;
  };
  depth_ = depth_of(used);
  least_depth_ = depth_of(std::min({end - earlier_top, used, end - Address(later_top)}));
  const uint64_t values = value_bytes_in_use();
  extent.value_bytes = room_for(values, extent.value_bytes, extent.bytes);
  return values > extent_.value_bytes ? Outcome::kLarger : Outcome::kTaken;
}

uint64_t StackCopy::value_bytes_in_use() const {
  for (size_t index = depth_; index-- > 0;) {
    const Address environment = frame(index).environment;
    if (contains(environment)) return environment - extent_.start + 8;
  }
  return 0;
}

ControlFrame StackCopy::frame_in(const std::vector<uint64_t>& words, size_t index) const {
  const uint64_t* frame = &words[words.size() - (index + 2) * at_.frame_bytes / 8];
  return {.pc = Address(frame[at_.frame_pc / 8]),
          .iseq = Address(frame[at_.frame_iseq / 8]),
          .self = Address(frame[at_.frame_self / 8]),
          .environment = Address(frame[at_.frame_environment / 8])};
}

bool StackCopy::stayed(size_t index) const {
  const ControlFrame middle = frame(index);
  const auto is_in = [&](const std::vector<uint64_t>& words) {
    ControlFrame other = frame_in(words, index);
    other.pc = middle.pc;
    return other == middle;
  };
  return index < least_depth_ && is_in(earlier_frames_) && is_in(later_frames_);
}

bool StackCopy::stood_still(size_t index) const {
  const ControlFrame middle = frame(index);
  return index < least_depth_ && frame_in(earlier_frames_, index) == middle &&
         frame_in(later_frames_, index) == middle;
}

uint64_t StackCopy::word(Address address) const {
  const uint64_t index = (address - extent_.start) / 8;
  if (index < values_.size()) return values_[index];
  const uint64_t among_frames = index - (extent_.bytes / 8 - frames_.size());
  return among_frames < frames_.size() ? frames_[among_frames] : 0;
}

}  // namespace biopsy::ruby
