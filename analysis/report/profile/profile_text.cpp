#include "report/profile/profile_text.h"

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/text.h"
#include "profile/formats/units.h"

namespace biopsy {

std::string format_amount(double amount, const Measure& measure) {
  if (measure.unit == kTime.unit) return format_duration(Duration(rounded(amount)));
  return measure.unit == "bytes" ? format_bytes(rounded(amount)) : format_count(rounded(amount));
}

std::string describe_amount(double amount, const Measure& measure) {
  if (counts_samples(measure)) return format_count(rounded(amount), "sample");
  const std::string text = format_amount(amount, measure);
  return measure.unit == kTime.unit ? text : text + " (" + measure.name + ")";
}

std::string format_share(double amount, double whole) {
  return fmt::format("{:.1f}%", whole > 0 ? 100 * amount / whole : 0);
}

std::string function_label(const Frame& frame) {
  if (!frame.function.empty()) return frame.function;
  return frame.file.empty() ? "(unknown code)" : fmt::format("(in {})", base_name(frame.file));
}

std::string short_file(const Frame& frame) {
  const std::vector<std::string_view> parts = split(frame.file, '/');
  if (parts.size() < 3 || frame.origin == Frame::Origin::kNative) {
    return std::string(parts.size() < 3 ? frame.file : parts.back());
  }
  return fmt::format("{}/{}", parts[parts.size() - 2], parts.back());
}

}  // namespace biopsy
