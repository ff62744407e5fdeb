#include "crystal/profiler/machine.h"

namespace biopsy::crystal {

std::vector<size_t> find_loads(std::string_view /*code*/, uint64_t /*start*/,
                               std::span<const uint64_t> /*addresses*/) {
  return {};
}

std::vector<Address> preserved_registers(const Registers& /*registers*/) {
  return {};
}

}  // namespace biopsy::crystal
