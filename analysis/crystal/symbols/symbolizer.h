#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "target/symbols/modules.h"

namespace biopsy::crystal {

// Turns the addresses of a Crystal process into frames, and tells whose code each is.
class Symbolizer {
 public:
  Symbolizer(const Modules& modules, const Module& executable);

  // Innermost first: more than one where calls were inlined. Each address is looked up once.
  const std::vector<Frame>& frames_at(Address instruction);

  // Where the block whose code starts at `proc` is written.
  Frame site_of_block(Address proc);

  // The folder that it was in when the program was built, with the last slash. Empty if unknown.
  const std::string& standard_library() const { return standard_library_; }

  Frame::Origin origin_of(std::string_view file) const;

 private:
  const Modules& modules_;
  const Module& executable_;
  std::string standard_library_;
  std::unordered_map<Address, std::vector<Frame>> frames_;
};

// Why frames lack names or lines, if they do. `standard_library` is what a Symbolizer found.
std::optional<std::string> note_on_names(const Module& executable,
                                         std::string_view standard_library);

}  // namespace biopsy::crystal
