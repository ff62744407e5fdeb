#include <fmt/core.h>

#include "base/numbers.h"
#include "base/text.h"
#include "heap/dominators/retained_outline.h"
#include "report/flames/flame_graph.h"
#include "report/heap/exports/exports.h"
#include "report/render/diagram.h"

namespace biopsy {
namespace {

constexpr double kLeastShareInFlames = 0.0005;
constexpr double kLeastShareInDot = 0.005;
constexpr size_t kDotLineCharacters = 60;

FlameGraph::Box box_of(const HeapGraph& graph, const OutlineEntry& entry, bool types_only) {
  FlameGraph::Box box{entry.depth, entry.retained.bytes};
  if (entry.example == kNoNode) {
    box.name = entry.depth == 0 ? "all" : "(smaller)";
    box.detail = format_count(entry.retained.objects, "object");
    return box;
  }
  box.name = box.group = graph.type_name(entry.example);
  if (entry.own.objects > 1) {
    box.detail = "×" + format_count(entry.own.objects);
  } else if (!types_only) {
    box.id = to_string(graph.address(entry.example));
    box.detail = graph.label(entry.example);
  }
  return box;
}

std::vector<OutlineEntry> outline_of(const RetainedHeap& heap, const DrawingOptions& options,
                                     double usual_share) {
  return outline_retained(heap.graph, heap.tree, heap.top,
                          {options.least_share.value_or(usual_share), options.types_only});
}

std::string title_of(const RetainedHeap& heap) {
  const Tally whole = heap.tree.retained(heap.top);
  return fmt::format("Retained memory: {} in {}", format_bytes(whole.bytes),
                     format_count(whole.objects, "object"));
}

FlameGraph flames_of(const RetainedHeap& heap, const std::vector<OutlineEntry>& outline,
                     bool types_only) {
  FlameGraph flames{
      .title = title_of(heap),
      .caption = {"A box is an object, and its width is the memory that would be freed along with "
                  "it. Below it is what it alone keeps alive.",
                  "Follow the wide boxes down to find what holds the memory. What several objects "
                  "share is under the nearest one that keeps them all.",
                  "\"String ×500\" is 500 objects merged. Left to right is by size, not time."},
      .unit = "byte",
      .grey = "small objects of any type",
  };
  if (heap.graph.roots_are_inferred()) {
    flames.caption.emplace_back("The dump has no roots, so garbage is shown too.");
  }
  for (const OutlineEntry& entry : outline) {
    flames.boxes.push_back(box_of(heap.graph, entry, types_only));
  }
  return flames;
}

Diagram diagram_of(const RetainedHeap& heap, const std::vector<OutlineEntry>& outline,
                   bool types_only) {
  Diagram diagram{
      .title = {title_of(heap), "An arrow leads from an object to what it alone keeps alive."},
      .runs_across = true};
  std::vector<size_t> ancestors;
  for (size_t i = 0; i < outline.size(); ++i) {
    const FlameGraph::Box box = box_of(heap.graph, outline[i], types_only);
    std::vector<std::string> lines{shorten(box.name, 2 * kDotLineCharacters)};
    if (!box.detail.empty()) lines.push_back(shorten(box.detail, kDotLineCharacters));
    if (!box.id.empty()) lines.push_back(box.id);
    lines.push_back(format_bytes(box.weight) + " retained");
    diagram.boxes.push_back(
        {std::move(lines), box.group.empty() ? Diagram::Look::kMerged : Diagram::Look::kPlain});
    ancestors.resize(box.depth);
    if (box.depth > 0) diagram.arrows.push_back({ancestors.back(), i});
    ancestors.push_back(i);
  }
  return diagram;
}

}  // namespace

FlameGraph retained_flames(const RetainedHeap& heap, const DrawingOptions& options) {
  return flames_of(heap, outline_of(heap, options, kLeastShareInFlames), options.types_only);
}

void write_retained_tree(const RetainedHeap& heap, const DrawingOptions& options, Format format,
                         Sink& out) {
  if (format != Format::kDot) return write_flame(retained_flames(heap, options), format, out);
  write_dot(diagram_of(heap, outline_of(heap, options, kLeastShareInDot), options.types_only), out);
}

}  // namespace biopsy
