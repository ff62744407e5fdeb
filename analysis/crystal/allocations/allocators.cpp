#include "crystal/allocations/allocators.h"

#include <fmt/core.h>

#include "target/symbols/loaded_image.h"

namespace biopsy::crystal {

std::vector<AllocationHooks::Allocator> find_allocators(const Target& target,
                                                        const Modules& modules) {
  constexpr std::pair<std::string_view, uint8_t> kSizeArguments[] = {
      {"GC_malloc", 0}, {"GC_malloc_atomic", 0}, {"GC_realloc", 1}};
  const Module& executable = *modules.executable();
  const std::vector<LoadedImage> images = LoadedImage::all_in(target, modules.mappings());

  std::vector<AllocationHooks::Allocator> allocators;
  for (const auto& [name, size_argument] : kSizeArguments) {
    AllocationHooks::Allocator allocator{.size_argument = size_argument};
    for (const LoadedImage& image : images) {
      if (image.path() != executable.path()) continue;
      allocator.import_slot = image.import_slot(name).value_or(Address());
    }
    std::optional<Address> entry = find_export(images, name);
    if (!entry) entry = executable.find_symbol(name);
    if (!entry) {
      throw Error(fmt::format("{} has no symbol {}, so its allocations cannot be hooked.",
                              executable.path(), name),
                  "If it is stripped, give the unstripped build with --symbols FILE.");
    }
    allocator.entry = *entry;
    allocators.push_back(allocator);
  }
  return allocators;
}

bool is_allocator_wrapper(std::string_view function) {
  for (const std::string_view prefix :
       {"__crystal_malloc", "__crystal_realloc", "GC.malloc", "GC.realloc"}) {
    if (function.starts_with(prefix)) return true;
  }
  return false;
}

}  // namespace biopsy::crystal
