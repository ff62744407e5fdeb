#pragma once

#include <array>
#include <bit>

#include "crystal/tracing/replay/text_key.h"

// Numbers in a block, eight digits at a time.
namespace biopsy::crystal {

class EightDigits {
 public:
  static_assert(std::endian::native == std::endian::little);

  explicit EightDigits(const char* at) {
    std::memcpy(&word_, at, sizeof word_);
    word_ ^= kEachByte * '0';
  }

  // How many of the bytes at the start are digits.
  int count() const {
    return std::countr_zero(((word_ + kEachByte * 0x76) | word_) & kEachByte * 0x80) / 8;
  }

  // Of the first `digits`, at least one.
  uint64_t value(int digits) const {
    uint64_t word = word_ << (64 - 8 * digits);
    word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
    return (word * 10'000 + (word >> 32)) & 0xffffffff;
  }

 private:
  static constexpr uint64_t kEachByte = 0x0101010101010101;

  uint64_t word_ = 0;
};

// Fails from 4e18 on, so that two numbers can be added.
[[gnu::always_inline]] inline bool take_number(const char*& at, int64_t& number) {
  static constexpr std::array<uint64_t, 9> kPowers{
      1, 10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000};
  constexpr int kMostDigits = 19;
  constexpr uint64_t kLimit = 4'000'000'000'000'000'000;
  const char* start = at;
  uint64_t sum = 0;
  for (int count = 8; count == 8 && at - start <= kMostDigits; at += count) {
    const EightDigits digits(at);
    count = digits.count();
    if (count > 0) sum = sum * kPowers[count] + digits.value(count);
  }
  if (at == start || at - start > kMostDigits || sum >= kLimit) return false;
  number = static_cast<int64_t>(sum);
  return true;
}

// Reads times, of which all but the last eight digits stay the same for a tenth of a second.
class TimeReader {
 public:
  [[gnu::always_inline]] bool take(const char*& at, int64_t& time) {
    const char* low = at + high_text_.size();
    const EightDigits digits(low);
    if (!high_text_.is_at(at) || digits.count() != 8 || low[8] != ' ') return take_anew(at, time);
    time = high_ + static_cast<int64_t>(digits.value(8));
    at = low + 8;
    return true;
  }

 private:
  [[gnu::noinline]] bool take_anew(const char*& at, int64_t& time) {
    const char* start = at;
    if (!take_number(at, time)) return false;
    if (at - start >= 8) {
      high_text_ = TextKey<16>({start, at - 8});
      high_ = time - time % 100'000'000;
    }
    return true;
  }

  TextKey<16> high_text_;
  int64_t high_ = 0;
};

}  // namespace biopsy::crystal
