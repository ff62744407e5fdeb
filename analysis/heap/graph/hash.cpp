#include "heap/graph/hash.h"

#include <xxhash.h>

namespace biopsy {

uint64_t hash_bytes(std::string_view bytes, uint64_t seed) {
  const uint64_t hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
  return hash == 0 ? 1 : hash;
}

}  // namespace biopsy
