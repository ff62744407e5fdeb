#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace biopsy::crystal {

// The length and first bytes of a text in a block, to compare without a call or a branch on the
// length. It reads kBytes whatever the length, which the block's padding allows.
template <size_t kBytes>
class TextKey {
 public:
  TextKey() = default;

  explicit TextKey(std::string_view text) : size_(text.size()) {
    std::memset(mask_.data(), 0xff, std::min(size_, kBytes));
    std::memcpy(words_.data(), text.data(), std::min(size_, kBytes));
  }

  size_t size() const { return size_; }
  bool is_whole() const { return size_ <= kBytes; }

  [[gnu::always_inline]] bool is_at(const char* text) const {
    uint64_t difference = 0;
#pragma GCC unroll 8
    for (size_t index = 0; index < words_.size(); ++index) {
      uint64_t word = 0;
      std::memcpy(&word, text + index * sizeof word, sizeof word);
      difference |= (word & mask_[index]) ^ words_[index];
    }
    return difference == 0;
  }

 private:
  size_t size_ = 0;
  std::array<uint64_t, kBytes / 8> words_{};
  std::array<uint64_t, kBytes / 8> mask_{};
};

}  // namespace biopsy::crystal
