#include "attach/arch/x86_64/allocation_hooks/hook_code.h"

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/bytes.h"
#include "attach/arch/x86_64/allocation_hooks/function_code.h"

namespace biopsy::agent {
namespace {

// Before each hook stand this mark and what the hook replaces. So a process that has hooks and no
// journal, as a forked child does, can still be given its own code back.
constexpr std::string_view kMark = "biopsy:1";

}  // namespace

void refer(std::string& code, std::string_view opcode, size_t offset) {
  code += opcode;
  code += bytes_of(static_cast<int32_t>(offset - (code.size() + sizeof(int32_t))));
}

void start_hook(Image& image, const Change& change, std::string replaced) {
  replaced.resize(sizeof(uint64_t));
  image.code.resize((image.code.size() + 15) / 16 * 16, '\xcc');
  image.code += std::string(kMark) + replaced;
  image.hooks.push_back({change, image.code.size()});
}

std::optional<std::string> replaced_by_hook_at(const Memory& memory, Address address) {
  const auto words = memory.try_read<std::array<uint64_t, 2>>(address - 2 * sizeof(uint64_t));
  if (!words || bytes_of((*words)[0]) != kMark) return std::nullopt;
  return bytes_of((*words)[1]);
}

Change change_of_entry(const Memory& memory, Address entry) {
  const std::string found = memory.read_bytes(entry, kJumpBytes);
  const Address destination = entry + kJumpBytes + int64_t{memory.read<int32_t>(entry + 1)};
  const auto replaced =
      found[0] == '\xe9' ? replaced_by_hook_at(memory, destination) : std::nullopt;
  return {entry, found, {}, replaced.value_or(found).substr(0, kJumpBytes), true};
}

void require_loaded_code(const std::vector<Mapping>& mappings, Address entry) {
  const Mapping* mapping = find_mapping(mappings, entry);
  if (mapping == nullptr || !mapping->executable || mapping->shared) {
    throw Unsafe("the allocator at " + to_string(entry) + " is not in loaded code.");
  }
}

std::vector<Change> Image::changes_for(Address base) const {
  std::vector<Change> changes;
  if (trampoline) changes.push_back(*trampoline);
  for (auto [change, offset] : hooks) {
    const auto distance = static_cast<int64_t>(base + offset - (change.address + kJumpBytes));
    if (!change.replaces_instructions) {
      change.wanted = bytes_of(base + offset);
    } else if (distance == static_cast<int32_t>(distance)) {
      change.wanted = "\xe9" + bytes_of(static_cast<int32_t>(distance));
    } else {
      throw Unsafe("there is no free memory within a jump of the allocator.");
    }
    changes.push_back(change);
  }
  return changes;
}

}  // namespace biopsy::agent
