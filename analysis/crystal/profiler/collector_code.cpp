#include "crystal/profiler/collector_code.h"

#include <algorithm>

#include "base/text.h"
#include "crystal/arch/machine.h"
#include "crystal/types/image.h"

namespace biopsy::crystal {
namespace {

constexpr std::string_view kTextsOfCollections[] = {
    "Initiating full world-stop collection",  // GC_try_to_collect_inner
    "Complete collection took",               // the same
    "> Marking for collection",               // GC_stopped_mark
    "Finalize and initiate sweep took",       // GC_finish_collection
    "Starting mark helper",                   // GC_mark_local
};

const Module* find_library(const Modules& modules) {
  for (const Mapping& mapping : modules.mappings()) {
    const std::string_view name = base_name(mapping.path);
    if (mapping.executable && name.starts_with("libgc.")) return modules.at(mapping.start);
  }
  return nullptr;
}

// Where the C strings that hold them start.
std::vector<uint64_t> find_texts(const Image& image) {
  std::vector<uint64_t> starts;
  for (const Image::Segment& segment : image.segments()) {
    if (segment.writable) continue;
    const std::string_view bytes = segment.bytes;
    for (const std::string_view text : kTextsOfCollections) {
      const size_t at = bytes.find(text);
      if (at != bytes.npos) starts.push_back(segment.address + bytes.rfind('\0', at) + 1);
    }
  }
  return starts;
}

}  // namespace

CollectorCode::CollectorCode(const Memory& memory, const Modules& modules, Symbolizer& symbolizer)
    : symbolizer_(symbolizer), library_(find_library(modules)) {
  const Module& module = library_ != nullptr ? *library_ : *modules.executable();
  const Image image(memory, module, module.file());
  const std::vector<uint64_t> texts = find_texts(image);
  const std::vector<Address> starts = module.function_starts();
  for (const Image::Segment& segment : image.segments()) {
    if (!segment.executable) continue;
    for (const size_t offset :
         machine_of(modules.processor()).find_loads(segment.bytes, segment.address, texts)) {
      const Address load(image.bias() + segment.address + offset);
      const auto next = std::upper_bound(starts.begin(), starts.end(), load);
      if (next != starts.begin() && next != starts.end()) collecting_.push_back({next[-1], *next});
    }
  }
}

bool CollectorCode::is_collecting(Address instruction) const {
  return std::any_of(collecting_.begin(), collecting_.end(), [&](const Function& function) {
    return instruction >= function.start && instruction < function.end;
  });
}

bool CollectorCode::is_collectors(Address instruction) const {
  if (library_ != nullptr) return library_->segment_at(instruction) != nullptr;
  return symbolizer_.frames_at(instruction).back().function.starts_with("GC_");
}

size_t CollectorCode::depth_of_collection(std::span<const Address> instructions) const {
  size_t depth = instructions.size();
  while (depth > 0 && !is_collecting(instructions[depth - 1])) --depth;
  if (depth == 0) return 0;
  while (depth < instructions.size() && is_collectors(instructions[depth])) ++depth;
  return depth;
}

// The wait, the handler, and the C library's code that returns from a signal.
size_t CollectorCode::depth_of_suspension(std::span<const Address> instructions) const {
  size_t depth = 1;
  while (depth < instructions.size() && is_collectors(instructions[depth])) ++depth;
  return depth == 1 ? 0 : std::min(depth + 1, instructions.size());
}

}  // namespace biopsy::crystal
