#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

// A scanner's innermost steps. None takes an end: the text must finish with a newline, and be
// followed by kScanPadding readable bytes.
namespace biopsy {

inline constexpr size_t kScanPadding = 64;

// memcmp would become a call wherever the compiler guesses that a branch is rare.
template <size_t N>
[[gnu::always_inline]] inline bool same_bytes(const char* a, const char* b) {
  constexpr size_t kStep = N < 8 ? std::bit_floor(N) : 8;
  uint64_t word_a = 0;
  uint64_t word_b = 0;
  std::memcpy(&word_a, a, kStep);
  std::memcpy(&word_b, b, kStep);
  if constexpr (N == kStep) {
    return word_a == word_b;
  } else {
    // The last step may overlap this one, so that it is only one.
    constexpr size_t kRest = N - kStep < 8 ? std::bit_ceil(N - kStep) : N - kStep;
    return word_a == word_b && same_bytes<kRest>(a + N - kRest, b + N - kRest);
  }
}

// Steps over `literal` if it is next.
template <size_t N>
[[gnu::always_inline]] inline bool take(const char*& at, const char (&literal)[N]) {
  static_assert(N <= kScanPadding / 2);
  if (!same_bytes<N - 1>(at, literal)) return false;
  at += N - 1;
  return true;
}

inline bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

// Fails without a digit, and past 64 bits.
inline bool take_decimal(const char*& at, uint64_t& value) {
  if (!is_digit(*at)) return false;
  constexpr int kSafeDigits = 19;
  const char* start = at;
  uint64_t sum = *at++ - '0';
  for (; is_digit(*at); ++at) sum = sum * 10 + static_cast<unsigned char>(*at - '0');
  if (at - start > kSafeDigits) [[unlikely]] {
    for (sum = 0, at = start; is_digit(*at); ++at) {
      if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *at - '0', &sum)) {
        return false;
      }
    }
  }
  value = sum;
  return true;
}

namespace portable {

// The next newline, or one of kWanted before it.
template <char... kWanted>
const char* find_in_line(const char* at) {
  while (*at != '\n' && ((*at != kWanted) && ...)) ++at;
  return at;
}

// From 1 to 16 lower-case digits.
inline bool take_hex(const char*& at, uint64_t& value) {
  const char* start = at;
  value = 0;
  for (; at - start < 16 && (is_digit(*at) || (*at >= 'a' && *at <= 'f')); ++at) {
    value = value << 4 | (is_digit(*at) ? *at - '0' : *at - 'a' + 10);
  }
  return at != start;
}

}  // namespace portable

#ifdef __SSE2__

template <char... kWanted>
[[gnu::always_inline]] inline const char* find_in_line(const char* at) {
  const auto matches = [](const char* from) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
    __m128i hits = _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n'));
    ((hits = _mm_or_si128(hits, _mm_cmpeq_epi8(bytes, _mm_set1_epi8(kWanted)))), ...);
    return static_cast<uint32_t>(_mm_movemask_epi8(hits));
  };
  for (;; at += 32) {
    const uint32_t hits = matches(at) | matches(at + 16) << 16;
    if (hits != 0) return at + static_cast<uint32_t>(std::countr_zero(hits));
  }
}

[[gnu::always_inline]] inline bool take_hex(const char*& at, uint64_t& value) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
  const auto within = [&](char low, char high) {
    // Moves the range to the top of the signed bytes, where one comparison finds it.
    return _mm_cmpgt_epi8(_mm_add_epi8(bytes, _mm_set1_epi8(static_cast<char>(127 - high))),
                          _mm_set1_epi8(static_cast<char>(126 - high + low)));
  };
  const __m128i letters = within('a', 'f');
  const auto digits =
      static_cast<uint32_t>(_mm_movemask_epi8(_mm_or_si128(letters, within('0', '9'))));

  const __m128i nibbles = _mm_and_si128(
      _mm_add_epi8(bytes, _mm_and_si128(letters, _mm_set1_epi8(9))), _mm_set1_epi8(0x0f));
  const __m128i pairs = _mm_srli_epi16(_mm_mullo_epi16(nibbles, _mm_set1_epi16(0x1001)), 8);
  uint64_t packed = 0;
  _mm_storel_epi64(reinterpret_cast<__m128i*>(&packed), _mm_packus_epi16(pairs, pairs));
  packed = __builtin_bswap64(packed);

  // Nearly every address has 12 digits; as a branch, that lets the processor read ahead.
  if ((digits & 0x1fff) == 0x0fff) {
    value = packed >> 16;
    at += 12;
    return true;
  }
  const int count = std::countr_one(digits);
  if (count == 0) return false;
  value = packed >> (64 - 4 * count);
  at += count;
  return true;
}

#elif defined(__ARM_NEON)

// Four bits for each byte, since no instruction gathers one.
[[gnu::always_inline]] inline uint64_t nibbles_of(uint8x16_t hits) {
  return vget_lane_u64(vreinterpret_u64_u8(vshrn_n_u16(vreinterpretq_u16_u8(hits), 4)), 0);
}

template <char... kWanted>
[[gnu::always_inline]] inline const char* find_in_line(const char* at) {
  for (;; at += 16) {
    const uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(at));
    uint8x16_t hits = vceqq_u8(bytes, vdupq_n_u8('\n'));
    ((hits = vorrq_u8(hits, vceqq_u8(bytes, vdupq_n_u8(kWanted)))), ...);
    if (const uint64_t found = nibbles_of(hits)) return at + std::countr_zero(found) / 4;
  }
}

[[gnu::always_inline]] inline bool take_hex(const char*& at, uint64_t& value) {
  const uint8x16_t bytes = vld1q_u8(reinterpret_cast<const uint8_t*>(at));
  const auto within = [&](uint8_t low, uint8_t high) {
    return vcleq_u8(vsubq_u8(bytes, vdupq_n_u8(low)), vdupq_n_u8(high - low));
  };
  const uint8x16_t letters = within('a', 'f');
  const int count = std::countr_one(nibbles_of(vorrq_u8(letters, within('0', '9')))) / 4;
  if (count == 0) return false;
  const uint16x8_t nibbles = vreinterpretq_u16_u8(
      vandq_u8(vaddq_u8(bytes, vandq_u8(letters, vdupq_n_u8(9))), vdupq_n_u8(0x0f)));
  const uint8x8_t pairs = vshrn_n_u16(vmulq_n_u16(nibbles, 0x1001), 8);
  value = vget_lane_u64(vreinterpret_u64_u8(vrev64_u8(pairs)), 0) >> (64 - 4 * count);
  at += count;
  return true;
}

#else

using portable::find_in_line;
using portable::take_hex;

#endif

}  // namespace biopsy
