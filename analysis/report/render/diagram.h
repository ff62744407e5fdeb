#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/io/sink.h"

namespace biopsy {

// Boxes and arrows, before they are DOT or Mermaid. Strings go in raw.
struct Diagram {
  enum class Look : uint8_t { kPlain, kFocus, kRoot, kMerged };
  enum class Stroke : uint8_t { kPlain, kThick, kDashed };

  struct Box {
    std::vector<std::string> lines;
    Look look = Look::kPlain;
  };

  struct Arrow {
    size_t from;  // in `boxes`
    size_t to;
    std::string label;
    Stroke stroke = Stroke::kPlain;
  };

  std::vector<Box> boxes;
  std::vector<Arrow> arrows;

  // For DOT alone.
  std::vector<std::string> title;
  bool runs_across = false;
};

void write_dot(const Diagram& diagram, Sink& out);
void write_mermaid(const Diagram& diagram, Sink& out);

}  // namespace biopsy
