#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/address.h"
#include "base/duration.h"
#include "target/native_call.h"

namespace biopsy {

struct Backtrace;
class Copy;
class Unwinder;

// Hooks on a target's allocator. They go inert by themselves unless drain() keeps being called, and
// are taken out when this object goes or biopsy dies.
class AllocationHooks {
 public:
  struct Allocator {
    Address entry;              // of the function itself
    Address import_slot;        // the executable's; null where the allocator is linked into it
    uint8_t size_argument = 0;  // 1 for a function like realloc
  };

  struct NativeFunction {
    Address entry;
    NativeCall call;
    Address instead;  // for operator new: the entry of the function that is tried first
  };

  // Of a collector's allocators, or else of native functions.
  struct Plan {
    std::vector<Allocator> allocators;
    bool every = false;  // or else a sample, at an interval that adapts to the allocation rate
    std::vector<NativeFunction> functions;
    InterpreterLayout interpreter;
    std::function<bool(Address instruction)> ends_stack;  // optional; it is the last frame kept
  };

  // The parts in use of an interpreter's stack, as they were in the call.
  struct InterpreterStack {
    Address context;  // null if the thread has none
    Address start;
    uint64_t bytes = 0;
    std::span<const std::byte> values, frames;
  };

  struct Sample {
    Address object;
    uint64_t bytes = 0;  // as requested
    double weight = 1;   // how many such allocations it stands for: 1 / its chance of being taken
    const Backtrace* stack = nullptr;  // from the allocator's caller outwards
    NativeCall call;
    InterpreterStack interpreter;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void allocated(const Sample& sample) = 0;

    // The address of an earlier sample was freed or handed out again, so that object is dead.
    virtual void reused(Address object) = 0;

    virtual void unmapped(Address /*start*/, uint64_t /*bytes*/) {}
  };

  virtual ~AllocationHooks() = default;

  // Passes on what has happened since the last call, in order. Safe on a sampler's thread, and
  // wanted about every millisecond.
  virtual void drain(Listener& listener) = 0;

  // Takes no more samples, but still reports reused addresses.
  virtual void stop_sampling() = 0;

  virtual void remove() = 0;

  // Passes on what `work` frees in a copy that was made while the hooks were in.
  virtual void follow_in(Copy& copy, const std::function<void()>& work, Listener& listener) = 0;

  // Samples that found the buffer full.
  virtual uint64_t lost() const = 0;

  // How often the hooks went inert because drain() was not called, as when biopsy is suspended.
  // Allocations and reused addresses of those times are unknown.
  virtual uint64_t lapses() const = 0;

  // How long the target has stood still for these hooks.
  virtual Duration pause() const = 0;
};

}  // namespace biopsy
