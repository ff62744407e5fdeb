#include "ruby/vm/interpreter.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/text.h"
#include "target/missing_libraries.h"

namespace biopsy::ruby {

bool recognizes(const Target& target) {
  auto images = LoadedImage::all_in(target, *target.recent_mappings());
  std::ranges::reverse(images);  // extensions are loaded later, and so lower
  return find_export(images, "ruby_version") && find_export(images, "rb_cObject");
}

Interpreter::Interpreter(const Target& target) : images_(LoadedImage::all_in(target)) {
  // Searches then pass dozens of extensions by. The executable may have copies of Ruby's variables.
  const auto own = std::ranges::find_if(
      images_, [](const LoadedImage& image) { return image.exported("ruby_version").has_value(); });
  if (own != images_.begin() && own != images_.end())
    std::rotate(images_.begin() + 1, own, own + 1);
  version_ = target.read_c_string(require("ruby_version"), 32);
  const auto parts = split(version_, '.');
  if (parts.size() >= 2) {
    series_ = {parse_unsigned(parts[0]).value_or(0), parse_unsigned(parts[1]).value_or(0)};
  }
  if (!is_at_least(2, 7)) {
    blame_missing_libraries(target);
    throw Error(
        fmt::format("{} runs Ruby {}, and biopsy knows 2.7 and later.", target.name(), version_),
        "Write a dump from inside it with ObjectSpace.dump_all, and read that.");
  }
  if (target.read<uint64_t>(require("rb_cObject")) == 0) {
    throw Error(fmt::format("Ruby has not started yet in {}.", target.name()),
                "Let the program run further, and try again.");
  }
}

Address Interpreter::require(std::string_view name) const {
  if (const auto address = find(name)) return *address;
  throw Error(fmt::format("this build of Ruby does not export {}, which biopsy needs.", name));
}

std::optional<std::string> Interpreter::loaded_library(std::string_view suffix) const {
  for (const LoadedImage& image : images_) {
    if (image.path().ends_with(suffix)) return image.path();
  }
  return std::nullopt;
}

}  // namespace biopsy::ruby
