#include "profile/formats/reader.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/numbers.h"
#include "base/text.h"

namespace biopsy {
namespace {

constexpr size_t kLongestName = 4096;
constexpr StackId kMostStacks = 20'000'000;

bool is_collector(std::string_view function) {
  constexpr std::array<std::string_view, 2> kNames{"(garbage collection)", "(garbage collector)"};
  return std::ranges::count(kNames, function) > 0;
}

bool is_binary(std::string_view file) {
  return file.ends_with(".so") || file.find(".so.") != std::string_view::npos;
}

}  // namespace

Frame frame_from_file(std::string_view function, std::string_view file, uint64_t line,
                      uint64_t column) {
  if (is_collector(function)) return kCollectorFrame;
  if (file == "???" || file == "(unknown)") file = {};
  const auto narrow = [](uint64_t number) {
    return number > UINT32_MAX ? 0 : static_cast<uint32_t>(number);
  };
  Frame frame{.function = std::string(prefix_of(function, kLongestName)),
              .file = std::string(prefix_of(file, kLongestName)),
              .line = narrow(line),
              .column = narrow(column)};
  // Code without a name is written as its address.
  if (const auto address = function.starts_with("0x") ? parse_address(function) : std::nullopt) {
    frame.function.clear();
    frame.address = *address;
  }
  if (!file.empty() && !is_binary(file)) frame.origin = Frame::Origin::kUser;
  return frame;
}

StackId extend_within_bounds(Profile& profile, StackId caller, FrameId callee) {
  if (profile.stack_count() > kMostStacks) {
    throw Error("it has more than " + format_count(kMostStacks, "distinct stack"),
                "Record a shorter profile.");
  }
  return profile.extend(caller, callee);
}

bool is_amount(double number) {
  constexpr double kMost = 2e19;
  return number >= 0 && number <= kMost;
}

}  // namespace biopsy
