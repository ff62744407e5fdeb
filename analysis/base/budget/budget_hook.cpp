// The linker sends our own calls of `new` here (--wrap), and leaves a debugger's alone.

#include <cstddef>
#include <exception>
#include <utility>

#include "base/budget/budget.h"

extern "C" void* __real__Znwm(size_t bytes);
extern "C" void* __real__Znam(size_t bytes);

namespace {

constexpr size_t kClaimBytes = 256 << 10;
constexpr size_t kPageBytes = 4096;

void* allocate(size_t bytes, void* (*real)(size_t)) {
  thread_local size_t unclaimed = 0;
  unclaimed += bytes;
  // A second exception, from a destructor, would end the process.
  if (unclaimed < kClaimBytes || std::uncaught_exceptions() > 0) return real(bytes);
  const bool must_touch = biopsy::Budget::current().claim(std::exchange(unclaimed, 0));
  void* start = real(bytes);
  for (size_t at = 0; must_touch && at < bytes; at += kPageBytes) {
    static_cast<volatile char*>(start)[at] = 0;
  }
  return start;
}

}  // namespace

extern "C" void* __wrap__Znwm(size_t bytes) {
  return allocate(bytes, __real__Znwm);
}

extern "C" void* __wrap__Znam(size_t bytes) {
  return allocate(bytes, __real__Znam);
}
