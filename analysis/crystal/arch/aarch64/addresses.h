#pragma once

#include <functional>

#include "arch/aarch64/instruction.h"

namespace biopsy::crystal::aarch64 {

// Code makes an address in two steps, and may keep the first for long. This goes through `code` in
// order, and calls `visit(offset, instruction, address)` for each that adds to an address so made,
// or loads or stores there. Since branches are not followed, a few are wrong.
void for_each_address(
    std::string_view code, uint64_t start,
    const std::function<void(size_t, biopsy::aarch64::Instruction, uint64_t)>& visit);

}  // namespace biopsy::crystal::aarch64
