#pragma once

#include <string>

#include "base/io/json_writer.h"
#include "heap/leaks/leaks.h"

// How a suspect is put into words, for one process and for several.
namespace biopsy {

inline constexpr size_t kSuspectsShown = 10;

// Its name, or else the holder, the nearest object of the program's above it, and its class or
// root.
std::string holder_of(const LeakSuspect& suspect);

// holder_of(), unless there is more to say of what leaks.
std::string headline_of(const LeakSuspect& suspect);

// "1.2 MiB in 900 objects", and how much of that is not the objects' own.
std::string describe_growth(const LeakSuspect& suspect);

// The command to run next, for native memory. Else empty.
std::string next_step_for(const LeakSuspect& suspect);

// "Array 0x7f4933f5a298, 1,044 items"
std::string describe_step(const Holding& step);

// The application's own lines come first, since that is where the fix goes.
std::vector<LeakSuspect::Site> sites_of(const LeakSuspect& suspect);

// All but what depends on the snapshots' times.
void write_fields(JsonWriter& json, const LeakSuspect& suspect);

}  // namespace biopsy
