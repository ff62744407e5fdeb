#pragma once

#include "attach/allocation_hooks/image.h"
#include "target/memory/mapping.h"

// What the hooks of both agents are made of.
namespace biopsy::agent {

// Appends an instruction that ends in the distance to an offset in the image.
void refer(std::string& code, std::string_view opcode, size_t offset);

// The hook itself is to be appended next. `replaced` are the instructions that go, if any.
void start_hook(Image& image, const Change& change, std::string replaced);

// What an earlier hook replaced, if that is what `address` is.
std::optional<std::string> replaced_by_hook_at(const Memory& memory, Address address);

Change change_of_entry(const Memory& memory, Address entry);

// Throws Unsafe otherwise.
void require_loaded_code(const std::vector<Mapping>& mappings, Address entry);

}  // namespace biopsy::agent
