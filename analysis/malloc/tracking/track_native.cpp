#include "malloc/tracking/track_native.h"

#include <cxxabi.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "malloc/libraries.h"
#include "malloc/tracking/tracking_run.h"
#include "target/live_process.h"

namespace biopsy::native {
namespace {

using Kind = NativeCall::Kind;
using Function = AllocationHooks::NativeFunction;

struct Known {
  std::string_view names;
  NativeCall call;
};

// What is not here reaches one of these, as strdup, reallocarray and libstdc++'s new do.
constexpr Known kAllocating[] = {
    {"malloc valloc pvalloc mallocx", {.size = 0}},
    {"calloc", {.size = 0, .count = 1}},
    {"realloc rallocx", {.freed = 0, .size = 1}},
    {"aligned_alloc memalign", {.size = 1}},
    {"posix_memalign", {.kind = Kind::kThroughPointer, .size = 2}},
    {"free dallocx sdallocx free_sized free_aligned_sized", {.freed = 0}},
};

constexpr Known kMapping[] = {
    {"mmap", {.kind = Kind::kMap, .size = 1}},
    {"munmap", {.kind = Kind::kUnmap, .freed = 0}},
    {"mremap", {.kind = Kind::kRemap, .freed = 0, .size = 2}},
};

// jemalloc has its own new and delete, which do not call its malloc.
void add_operators(const std::function<void(const std::string&, NativeCall, const char*)>& add) {
  for (const char* throws : {"", "RKSt9nothrow_t"}) {
    for (const char* name : {"_Znwm", "_Znam"}) {
      add(fmt::format("{}{}", name, throws), {.kind = Kind::kNew, .size = 0}, "malloc");
      add(fmt::format("{}St11align_val_t{}", name, throws), {.kind = Kind::kAlignedNew, .size = 0},
          "aligned_alloc");
    }
  }
  for (const char* name : {"_ZdlPv", "_ZdaPv"}) {
    for (const char* rest : {"", "m", "RKSt9nothrow_t", "St11align_val_t", "mSt11align_val_t",
                             "St11align_val_tRKSt9nothrow_t"}) {
      add(fmt::format("{}{}", name, rest), {.freed = 0}, "");
    }
  }
}

// Garbage owns much of what a runtime has from malloc, so a copy collects it first.
void find_survivors(Target& target, const NativeTracking& runtime, TrackingRun& run,
                    Allocations& result, Monitor& monitor) {
  const auto keep_garbage = [&](const Error& error) {
    monitor.check();
    result.notes.push_back(fmt::format(
        "What garbage owns counts as alive, since no copy could collect it: {}", error.what()));
  };
  const LiveProcess& process = require_running(target, "allocations can be tracked");
  const bool runs = target.is_live() && process.processes().is_alive(process.pid());
  std::unique_ptr<Copy> copy;
  run.unhook_after([&] {
    try {
      if (runs && runtime.collect_garbage) copy = target.make_copy(monitor);
    } catch (const Error& error) {
      keep_garbage(error);
    }
  });
  if (copy) try {
      result.pause += copy->pause();
      run.hooks().follow_in(
          *copy, [&] { runtime.collect_garbage(*copy); }, run.totals());
    } catch (const Error& error) {
      keep_garbage(error);
    }
  copy.reset();

  // Of a mapping, often only a little is ever touched.
  const std::unique_ptr<ProcessPages> pages = runs ? process.open_pages() : nullptr;
  const std::vector<Mapping> mappings = runs ? target.mappings() : std::vector<Mapping>();
  run.totals().count_live([](Address) { return true; });
  run.totals().count_mapped([&](Address start, uint64_t bytes) -> uint64_t {
    if (!runs) return bytes;
    const Mapping* mapping = find_mapping(mappings, start);
    const bool is_file = mapping != nullptr && mapping->inode != 0 && !mapping->shared;
    return mapping == nullptr || is_file ? 0 : pages->resident_bytes(start, bytes);
  });
}

}  // namespace

std::vector<Function> find_native_functions(const Target& target, const Modules& modules,
                                            std::vector<std::string>& notes) {
  constexpr uint64_t kReach = 512 << 20;
  const Libraries libraries(target, modules);
  if (!libraries.find("malloc") || !libraries.find("free")) {
    throw Error(fmt::format("{} has no symbol malloc, so that cannot be hooked.", target.name()),
                "If it is stripped, give the unstripped build with --symbols FILE.");
  }
  std::vector<Function> functions;
  const auto add_at = [&](std::optional<Address> entry, NativeCall call, Address instead = {}) {
    if (entry && std::ranges::count(functions, *entry, &Function::entry) == 0) {
      functions.push_back({*entry, call, instead});
    }
  };
  for (const Known& known : kAllocating) {
    for (const std::string_view name : split(known.names, ' ')) {
      add_at(libraries.find_in_allocator(name), known.call);
    }
  }
  if (libraries.find_in_allocator("mallctl")) {
    add_operators([&](const std::string& name, NativeCall call, const char* instead) {
      add_at(libraries.find_in_allocator(name), call, libraries.find(instead).value_or(Address()));
    });
  } else if (libraries.find_in_allocator("_Znwm") &&
             &libraries.allocator() != modules.executable()) {
    notes.emplace_back("This malloc has its own operator new, whose allocations are not seen.");
  }
  const Address near = functions.front().entry;
  const Address mmap = libraries.find("mmap").value_or(near);
  if (std::max(mmap, near) - std::min(mmap, near) > kReach) {
    notes.emplace_back("mmap lies too far from malloc to be hooked too, so it is not seen.");
    return functions;
  }
  for (const Known& known : kMapping) add_at(libraries.find(known.names), known.call);
  return functions;
}

void track_native(Target& target, const Modules& modules, const TrackOptions& options,
                  const NativeTracking& runtime, const std::function<void()>& on_start,
                  Allocations& result, Monitor& monitor) {
  const AllocationHooks::Plan plan{
      .every = options.every,
      .functions = find_native_functions(target, modules, result.notes),
      .interpreter = runtime.interpreter,
      .ends_stack = runtime.ends_stack};
  const Module* allocator = modules.at(plan.functions.front().entry);
  const auto callers = [&](const AllocationHooks::Sample& sample) -> std::optional<StackId> {
    const std::vector<Address>& frames = sample.stack->instructions;
    const bool is_mallocs_own = sample.call.is_of_mappings() && !frames.empty() &&
                                allocator != modules.executable() &&
                                modules.at(frames.front()) == allocator;
    return is_mallocs_own ? std::nullopt : runtime.callers(sample);
  };
  result.is_native = true;
  TrackingRun run(target, modules, plan, callers, result, monitor);
  on_start();
  run.record(options.duration, [&] { find_survivors(target, runtime, run, result, monitor); });
  run.totals().add_to(result.profile, runtime.frames);
}

std::string demangle_cpp(const std::string& symbol) {
  constexpr size_t kLongest = 1024;  // it recurses
  if (!symbol.starts_with("_Z") || symbol.size() > kLongest) return symbol;
  const std::unique_ptr<char, void (*)(void*)> plain(
      abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
  return plain ? plain.get() : symbol;
}

}  // namespace biopsy::native
