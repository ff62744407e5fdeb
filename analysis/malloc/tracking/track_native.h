#pragma once

#include "malloc/tracking/sample_totals.h"
#include "target/copy.h"

namespace biopsy::native {

// What a runtime adds to the tracking of malloc and mmap.
struct NativeTracking {
  InterpreterLayout interpreter;
  std::function<bool(Address instruction)> ends_stack;  // optional
  SampleTotals::Callers callers;
  SampleTotals::Frames frames;

  // Optional. What this frees in a copy does not count as alive.
  std::function<void(Copy&)> collect_garbage;
};

// The functions to hook, and in `notes` what they leave out. Throws an Error without malloc.
std::vector<AllocationHooks::NativeFunction> find_native_functions(const Target& target,
                                                                   const Modules& modules,
                                                                   std::vector<std::string>& notes);

// `runtime` adds its frames to the profile of `result`.
void track_native(Target& target, const Modules& modules, const TrackOptions& options,
                  const NativeTracking& runtime, const std::function<void()>& on_start,
                  Allocations& result, Monitor& monitor);

// As the source of C++ spells it. Any other name stays as it is.
std::string demangle_cpp(const std::string& symbol);

}  // namespace biopsy::native
