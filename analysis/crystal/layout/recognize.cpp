#include <algorithm>

#include "crystal/crystal.h"
#include "crystal/values/strings.h"
#include "target/memory/sampled_memory.h"
#include "target/symbols/modules.h"

namespace biopsy::crystal {
namespace {

// Fiber#run has begun a message so in every release, and no linker can drop it.
constexpr std::string_view kMark = "Unhandled exception in spawn";

// The mark must be a Crystal String: other programs hold the same words, biopsy for one.
bool holds_mark(const Memory& memory, const Module::Segment& segment) {
  constexpr uint64_t kChunkBytes = 1 << 20;
  constexpr uint64_t kMostBytes = 1 << 30;
  for (uint64_t done = 0; done < std::min(segment.size, kMostBytes); done += kChunkBytes) {
    const CopiedMemory chunk(memory, segment.start + done,
                             std::min(segment.size - done, kChunkBytes + kMark.size()));
    const std::string_view bytes = chunk.bytes();
    for (size_t at = bytes.find(kMark); at != bytes.npos; at = bytes.find(kMark, at + 1)) {
      const Address object = chunk.start() + at - sizeof(StringHeader);
      if (read_string(memory, object, kMark.size()) == kMark) return true;
    }
    if (bytes.size() < kChunkBytes) break;
  }
  return false;
}

}  // namespace

bool recognizes(const Target& target) {
  const Modules modules(target, target.recent_mappings());
  const Module* executable = modules.executable();
  if (executable == nullptr) return false;
  // Backwards, since constants follow the code.
  return std::any_of(executable->segments().rbegin(), executable->segments().rend(),
                     [&](const Module::Segment& segment) {
                       return !segment.writable && holds_mark(target, segment);
                     });
}

}  // namespace biopsy::crystal
