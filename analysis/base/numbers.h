#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace biopsy {

// The whole of `text` as a number, or nothing.
std::optional<uint64_t> parse_unsigned(std::string_view text, int base = 10);

// "4096", "10k", "1.5M", "2GiB". Units are powers of 1024.
std::optional<uint64_t> parse_bytes(std::string_view text);

// The bytes that pairs of hexadecimal digits stand for; nothing for any other text.
std::optional<std::string> decode_hex(std::string_view digits);

std::string encode_hex(std::string_view bytes);

// "1,234,567"
std::string format_count(uint64_t count);

// "1 object", "2,000 objects"
std::string format_count(uint64_t count, std::string_view singular_noun);

// "512 B", "3.3 MiB"
std::string format_bytes(uint64_t bytes);

}  // namespace biopsy
