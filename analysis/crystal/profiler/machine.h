#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "arch/registers.h"

// What the sampler needs to know about the processor.
namespace biopsy::crystal {

// The offsets in `code`, which is loaded at `start`, of instructions that load one of `addresses`.
std::vector<size_t> find_loads(std::string_view code, uint64_t start,
                               std::span<const uint64_t> addresses);

// The values that a function keeps for its callers.
std::vector<Address> preserved_registers(const Registers& registers);

}  // namespace biopsy::crystal
