#pragma once

#include <optional>
#include <string_view>

#include "target/symbols/loaded_image.h"
#include "target/symbols/modules.h"

namespace biopsy::native {

// Finds the C functions that a program's calls reach. Both arguments must outlive this.
class Libraries {
 public:
  Libraries(const Target& target, const Modules& modules)
      : modules_(modules), images_(LoadedImage::in_search_order(target, modules.mappings())) {}

  // A static build has them only in its symbols.
  std::optional<Address> find(std::string_view name) const {
    if (const auto exported = find_export(images_, name)) return exported;
    const bool is_static = !find_export(images_, "malloc") && modules_.executable() != nullptr;
    return is_static ? modules_.executable()->find_symbol(name) : std::nullopt;
  }

  // The library that has its malloc, or else the executable. Throws if neither can be read.
  const Module& allocator() const {
    const auto entry = find_export(images_, "malloc");
    const Module* module = entry ? modules_.at(*entry) : modules_.executable();
    if (module == nullptr) throw Error("the library that has malloc cannot be read.");
    return *module;
  }

  std::optional<Address> find_in_allocator(std::string_view name) const {
    const auto found = find(name);
    return found && modules_.at(*found) == &allocator() ? found : std::nullopt;
  }

 private:
  const Modules& modules_;
  std::vector<LoadedImage> images_;
};

}  // namespace biopsy::native
