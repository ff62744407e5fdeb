#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "target/symbols/loaded_image.h"

namespace biopsy::ruby {

bool recognizes(const Target& target);

// The CRuby in a target, as far as its exported symbols tell. Extensions link against those, so
// even a stripped or static build has them.
class Interpreter {
 public:
  // Throws an Error for a release that is too old.
  explicit Interpreter(const Target& target);

  // "3.1.2"
  const std::string& version() const { return version_; }
  bool is_at_least(int major, int minor) const { return series_ >= std::pair(major, minor); }

  // A function or variable of Ruby or of the C library.
  std::optional<Address> find(std::string_view name) const { return find_export(images_, name); }
  Address require(std::string_view name) const;

  // The path of the loaded library that ends in `suffix`.
  std::optional<std::string> loaded_library(std::string_view suffix) const;

 private:
  std::vector<LoadedImage> images_;
  std::string version_;
  std::pair<int, int> series_;
};

}  // namespace biopsy::ruby
