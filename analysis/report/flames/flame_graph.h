#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/io/sink.h"
#include "report/render/format.h"

namespace biopsy {

// A weighted tree, of memory, time or anything else. Strings go in raw.
struct FlameGraph {
  struct Box {
    uint32_t depth = 0;
    uint64_t weight = 0;  // with all the boxes below it
    std::string name;     // the frame of a folded stack
    std::string detail;   // shown after the name
    std::string group;    // boxes of a group share a colour; those of none are grey
    std::string id;       // tells namesakes apart; shown last, and part of the folded frame
    std::string colour;   // in CSS, in place of its group's
    std::string more;     // shown only for the box that is pointed at
  };

  struct Key {
    std::string label;
    std::string colour;
  };

  std::string title;
  std::vector<std::string> caption;  // how to read it
  std::string unit;                  // a singular noun; "byte" and "nanosecond" are scaled

  // In preorder. The first is the whole, and the only one of depth 0.
  std::vector<Box> boxes;

  // The legend has the heaviest groups, then these, then grey.
  std::vector<Key> keys;
  std::string grey;  // what the boxes of no group are
};

// Both are self-contained, zoom and search. However large the tree, the picture is bounded: the
// smallest boxes are merged with their siblings, and very deep ones into one last row.
void write_flame_svg(const FlameGraph& graph, Sink& out);
void write_flame_html(const FlameGraph& graph, Sink& out);

// The picture alone, for an HTML page, which may hold several.
void write_flame_picture(const FlameGraph& graph, Sink& out);

// The boxes that a picture would have.
std::vector<FlameGraph::Box> bounded_boxes(const FlameGraph& graph);

// "a;b;c 40" for each box that has a weight of its own.
void write_folded(const FlameGraph& graph, Sink& out);

// Whichever of those three `format` names.
void write_flame(const FlameGraph& graph, Format format, Sink& out);

}  // namespace biopsy
