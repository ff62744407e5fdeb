#include "base/moment.h"

#include <array>
#include <ctime>

namespace biopsy {
namespace {

std::string format_with(std::tm* (*take_apart)(const std::time_t*, std::tm*),
                        std::chrono::system_clock::time_point time, const char* format) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  take_apart(&seconds, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), format, &parts)};
}

}  // namespace

std::string format_local_time(std::chrono::system_clock::time_point time, const char* format) {
  return format_with(localtime_r, time, format);
}

std::string format_utc(std::chrono::system_clock::time_point time, const char* format) {
  return format_with(gmtime_r, time, format);
}

}  // namespace biopsy
