#pragma once

#include <cstdint>
#include <string_view>

namespace biopsy {

// Never 0, which stands for "unknown". The same in every run.
uint64_t hash_bytes(std::string_view bytes, uint64_t seed = 0);

}  // namespace biopsy
