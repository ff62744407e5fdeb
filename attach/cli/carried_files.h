#pragma once

#include <string>

namespace biopsy {

// Of the libraries that the single executable or an installation holds.
std::string licences();

// Whether this is the single executable, and has the file.
bool is_carried(const std::string& file);

// A new folder with a plugin that the single executable carries; none in any other case. It goes
// with this object, or once the debugger has taken over, when that ends.
class UnpackedPlugin {
 public:
  explicit UnpackedPlugin(const std::string& file);
  UnpackedPlugin(const UnpackedPlugin&) = delete;
  ~UnpackedPlugin();

  // With its last slash.
  const std::string& folder() const { return folder_; }

 private:
  std::string folder_;
};

}  // namespace biopsy
