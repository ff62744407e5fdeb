#include "attach/allocation_hooks/image.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "attach/allocation_hooks/shared.h"
#include "attach/arch/bytes.h"
#include "attach/arch/hooks.h"

extern "C" const char biopsy_agent_start[], biopsy_agent_end[], biopsy_native_agent_start[],
    biopsy_native_agent_end[];

namespace biopsy::agent {
namespace {

// Before each hook stand this mark and what the hook replaces. So a process that has hooks and no
// journal, as a forked child does, can still be given its own code back.
constexpr std::string_view kMark = "biopsy:1";

void align(std::string& code) {
  code.resize((code.size() + 15) / 16 * 16, '\xcc');
}

// The hook itself is to be appended next. `replaced` are the instructions that go, if any.
void start_hook(Image& image, const Change& change, std::string replaced) {
  replaced.resize(sizeof(uint64_t));
  align(image.code);
  image.code += std::string(kMark) + replaced;
  image.hooks.push_back({change, image.code.size()});
}

// Gives the offset of code that does the function's real work.
size_t start_hook_at_entry(Image& image, const Memory& memory, Address entry) {
  const size_t real = image.code.size();
  const Change change = change_of_entry(memory, entry);
  image.code += moved_entry(memory, entry);
  start_hook(image, change, change.original);
  image.code += undo_start(memory, entry);
  return real;
}

void require_loaded_code(const std::vector<Mapping>& mappings, Address entry) {
  const Mapping* mapping = find_mapping(mappings, entry);
  if (mapping == nullptr || !mapping->executable || mapping->shared) {
    throw Unsafe("the allocator at " + to_string(entry) + " is not in loaded code.");
  }
}

// Where calls through the slot end up. One that is not bound yet leads back into its own file, to
// code that would bind it over our hook.
Address destination_of(const AllocationHooks::Allocator& allocator, const Memory& memory,
                       const std::vector<Mapping>& mappings) {
  const auto bound = memory.read<Address>(allocator.import_slot);
  const Mapping* slot = find_mapping(mappings, allocator.import_slot);
  const Mapping* code = find_mapping(mappings, bound);
  const bool is_bound = slot != nullptr && code != nullptr && code->executable &&
                        code->inode != slot->inode && !replaced_by_hook_at(memory, bound);
  return is_bound ? bound : allocator.entry;
}

Change change_of_slot(const Memory& memory, Address slot, Address destination) {
  const auto found = memory.read<Address>(slot);
  return {slot,
          bytes_of(found),
          {},
          bytes_of(replaced_by_hook_at(memory, found) ? destination : found)};
}

void require_room(const Image& image) {
  if (image.code.size() > kCodeBytes) throw std::logic_error("the agent outgrew its pages");
}

}  // namespace

std::optional<std::string> replaced_by_hook_at(const Memory& memory, Address address) {
  const auto words = memory.try_read<std::array<uint64_t, 2>>(address - 2 * sizeof(uint64_t));
  if (!words || bytes_of((*words)[0]) != kMark) return std::nullopt;
  return bytes_of((*words)[1]);
}

Unsafe cannot_hook(Address entry, std::string_view reason) {
  return Unsafe(
      fmt::format("the allocator at {} cannot be hooked safely: {}.", to_string(entry), reason),
      "`heap leaks` and `heap malloc` need no hooks.");
}

std::vector<Change> Image::changes_for(Address base) const {
  std::vector<Change> changes;
  if (trampoline) changes.push_back(*trampoline);
  for (auto [change, offset] : hooks) {
    const auto wanted = change.replaces_instructions ? near_jump(change.address, base + offset)
                                                     : bytes_of(base + offset);
    if (!wanted) throw Unsafe("there is no free memory within a jump of the allocator.");
    change.wanted = *wanted;
    changes.push_back(change);
  }
  return changes;
}

Image build_image(const AllocationHooks::Plan& plan, const Memory& memory,
                  const std::vector<Mapping>& mappings, Unwinder& unwinder) {
  Image image{.code = std::string(biopsy_agent_start, biopsy_agent_end)};
  align(image.code);
  std::vector<Address> entries;
  for (const AllocationHooks::Allocator& allocator : plan.allocators) {
    require_loaded_code(mappings, entries.emplace_back(allocator.entry));
    std::ranges::copy(return_addresses_in(memory, allocator.entry),
                      std::back_inserter(image.inner_calls));
  }
  const std::optional<Trampoline> trampoline = find_trampoline(memory, entries, unwinder);
  if (trampoline) {  // it stays, since a thread may yet return there
    const std::string code(trampoline->code);
    image.trampoline = {trampoline->address, memory.read_bytes(trampoline->address, code.size()),
                        code, code};
    image.inner_calls.push_back(trampoline->return_address);
  }

  for (const AllocationHooks::Allocator& allocator : plan.allocators) {
    const size_t real = image.code.size();
    Address destination;
    if (allocator.import_slot) {
      destination = destination_of(allocator, memory, mappings);
      image.code += far_jump(destination);
      start_hook(image, change_of_slot(memory, allocator.import_slot, destination), {});
    } else {
      start_hook_at_entry(image, memory, allocator.entry);
      image.near = allocator.entry;
    }
    append_collector_hook(image.code, trampoline, real, destination, allocator.size_argument);
  }
  require_room(image);
  return image;
}

// Each function gets a jump at its entry, so that a call through a pointer, from the library itself
// or from one that is loaded later is seen too.
Image build_native_image(const AllocationHooks::Plan& plan, const Memory& memory,
                         const std::vector<Mapping>& mappings) {
  Image image{.code = std::string(biopsy_native_agent_start, biopsy_native_agent_end),
              .near = plan.functions.front().entry};
  align(image.code);
  std::map<Address, size_t> moved;
  for (const AllocationHooks::NativeFunction& function : plan.functions) {
    require_loaded_code(mappings, function.entry);
    const size_t real = moved[function.entry] = start_hook_at_entry(image, memory, function.entry);
    append_native_hook(image.code, function.call, real,
                       function.instead ? moved.at(function.instead) : real);
  }
  require_room(image);
  return image;
}

}  // namespace biopsy::agent
