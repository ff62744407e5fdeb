#include "crystal/gc/roots.h"

#include <fmt/core.h>

#include <algorithm>

#include "crystal/fibers/context_switch.h"
#include "crystal/gc/headers.h"

namespace biopsy::crystal::gc {
namespace {

Address word_at(Address address) {
  return address - address.value() % kWordBytes;
}

void add_thread(const Registers& r, const std::vector<Mapping>& mappings, Area& area) {
  for (const uint64_t value : r.values()) area.registers.emplace_back(value);
  // Under a system call's wrapper, the red zone has only what earlier calls left.
  const Address lowest = r.is_in_system_call() ? r.stack_pointer() : r.start_of_live_stack();
  area.extent.start =
      word_at(find_mapping(mappings, lowest) != nullptr ? lowest : r.stack_pointer());
}

// In a single-threaded build, a Thread's first fiber is given the bottom of whichever stack the
// main thread was on. That shows as a gap on the way there.
Address end_of_stack(const SampledFiber& running, const std::vector<Mapping>& mappings) {
  const Mapping* own = find_mapping(mappings, running.thread->registers.stack_pointer());
  for (const Mapping* part = own; part != nullptr && part->end < running.stack_bottom;) {
    part = find_mapping(mappings, part->end);
    if (part == nullptr || !part->writable) return own->end;
  }
  return running.stack_bottom;
}

Area stack_of(const SampledFiber& fiber, const std::vector<Mapping>& mappings) {
  Area area{.kind = Area::Kind::kFiberStack,
            .extent = {word_at(fiber.stack_top), fiber.stack_bottom},
            .fiber = fiber.address};
  if (fiber.thread != nullptr) {
    add_thread(fiber.thread->registers, mappings, area);
    area.extent.end = end_of_stack(fiber, mappings);
    return area;
  }
  if (fiber.resumable && fiber.stack_holds(fiber.stack_top)) return area;

  // It is in mid-switch, or its thread is on a signal stack, so any part may be in use.
  const Mapping* mapping = find_mapping(mappings, fiber.stack_bottom - 1);
  if (mapping == nullptr || fiber.stack_limit >= fiber.stack_bottom) {
    throw Inconsistent("the stack of fiber " + to_string(fiber.address) + " cannot be found.");
  }
  area.extent.start = word_at(std::max(mapping->start, fiber.stack_limit));
  return area;
}

// A parallel marker waits on one of the collector's globals, under a 64 KiB list of what it last
// marked.
bool is_marker(const Registers& registers, Extent stack, const Tables& tables) {
  constexpr uint64_t kLocalMarkStackBytes = 64 << 10;
  const auto is_global = [&](uint64_t value) {
    const Module::Segment* segment = tables.module->segment_at(Address(value));
    return segment != nullptr && segment->writable;
  };
  return registers.is_in_system_call() && stack.bytes() >= kLocalMarkStackBytes &&
         std::ranges::any_of(registers.values(), is_global);
}

// The kernel may have joined its mapping to the next. The C library's record of a thread lies in
// the last page.
Address end_of_own_stack(const Registers& registers, const Mapping& mapping) {
  constexpr uint64_t kPageBytes = 4096;
  const Address record = registers.thread_pointer();
  if (record < registers.stack_pointer() || !mapping.contains(record)) return mapping.end;
  return record + (kPageBytes - record.value() % kPageBytes);
}

}  // namespace

std::string name_of(Area::Kind kind) {
  constexpr std::array kNames{"globals", "fiber stack", "thread stack", "malloc"};
  return kNames.at(static_cast<size_t>(kind));
}

std::vector<Area> find_roots(const Modules& modules, const Tables& tables,
                             const std::vector<Thread>& threads, const FiberSample& sample) {
  std::vector<Area> areas;
  areas.reserve(sample.fibers.size() + sample.fibers.size() / 16);
  for (const Module* module : all_modules(modules)) {
    for (const Extent globals : globals_of(*module)) areas.push_back({.extent = globals});
  }
  std::vector<const Thread*> on_fibers;
  for (const SampledFiber& fiber : sample.fibers) {
    areas.push_back(stack_of(fiber, modules.mappings()));
    if (fiber.thread != nullptr) on_fibers.push_back(fiber.thread);
  }
  for (const Thread& thread : threads) {
    if (std::count(on_fibers.begin(), on_fibers.end(), &thread) > 0) continue;
    const Mapping* mapping = find_mapping(modules.mappings(), thread.registers.stack_pointer());
    if (mapping == nullptr) {
      throw Inconsistent(fmt::format("the stack of thread {} cannot be found.", thread.id));
    }
    Area area{.kind = Area::Kind::kThreadStack,
              .extent = {{}, end_of_own_stack(thread.registers, *mapping)}};
    add_thread(thread.registers, modules.mappings(), area);
    if (!is_marker(thread.registers, area.extent, tables)) areas.push_back(std::move(area));
  }
  return areas;
}

std::vector<Area> find_malloc_arenas(const Memory& memory, const std::vector<Mapping>& mappings,
                                     const Tables& tables) {
  // A thread's arena is aligned to its greatest size, and opens with a pointer to just inside one.
  constexpr uint64_t kArenaBytes = 64 << 20;
  const auto is_threads_arena = [&](const Mapping& mapping) {
    if (!mapping.path.empty() || mapping.start.value() % kArenaBytes != 0) return false;
    const uint64_t offset = memory.try_read<uint64_t>(mapping.start).value_or(0) % kArenaBytes;
    return offset == 0x20 || offset == 0x30;
  };
  std::vector<Area> areas;
  for (const Mapping& mapping : mappings) {
    if (!mapping.writable || (mapping.path != "[heap]" && !is_threads_arena(mapping))) continue;
    // A collector that was built to use sbrk shares "[heap]" with malloc.
    if (mapping.contains(tables.lowest_index)) continue;
    areas.push_back({.kind = Area::Kind::kMalloc, .extent = {mapping.start, mapping.end}});
  }
  return areas;
}

}  // namespace biopsy::crystal::gc
