#pragma once

#include <chrono>
#include <string>

// A time of day, by a format of strftime's.
namespace biopsy {

std::string format_local_time(std::chrono::system_clock::time_point time, const char* format);
std::string format_utc(std::chrono::system_clock::time_point time, const char* format);

}  // namespace biopsy
