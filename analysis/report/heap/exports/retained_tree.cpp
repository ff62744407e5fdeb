#include <fmt/core.h>

#include "base/numbers.h"
#include "base/text.h"
#include "heap/dominators/retained_outline.h"
#include "heap/names/object_names.h"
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

std::vector<FlameGraph::Box> boxes_of(const RetainedHeap& heap, const DrawingOptions& options,
                                      double usual_share) {
  std::vector<FlameGraph::Box> boxes;
  std::vector<NodeId> objects;
  for (const OutlineEntry& entry :
       outline_retained(heap.graph, heap.tree, heap.top,
                        {options.least_share.value_or(usual_share), options.types_only})) {
    boxes.push_back(box_of(heap.graph, entry, options.types_only));
    if (!boxes.back().id.empty()) objects.push_back(entry.example);
  }
  if (heap.named == nullptr) return boxes;
  Monitor silent;
  const std::vector<std::string> names = name_objects(*heap.named, objects, silent);
  auto name = names.begin();
  for (FlameGraph::Box& box : boxes) {
    if (box.id.empty()) continue;
    if (!name->empty() && *name != box.detail) box.name += " " + *name;
    ++name;
  }
  return boxes;
}

std::string title_of(const RetainedHeap& heap) {
  const Tally whole = heap.tree.retained(heap.top);
  return fmt::format("Retained memory: {} in {}", format_bytes(whole.bytes),
                     format_count(whole.objects, "object"));
}

FlameGraph flames_of(const RetainedHeap& heap, std::vector<FlameGraph::Box> boxes) {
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
  flames.boxes = std::move(boxes);
  return flames;
}

Diagram diagram_of(const RetainedHeap& heap, const std::vector<FlameGraph::Box>& boxes) {
  Diagram diagram{
      .title = {title_of(heap), "An arrow leads from an object to what it alone keeps alive."},
      .runs_across = true};
  std::vector<size_t> ancestors;
  for (size_t i = 0; i < boxes.size(); ++i) {
    const FlameGraph::Box& box = boxes[i];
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
  return flames_of(heap, boxes_of(heap, options, kLeastShareInFlames));
}

void write_retained_tree(const RetainedHeap& heap, const DrawingOptions& options, Format format,
                         Sink& out) {
  if (format != Format::kDot) return write_flame(retained_flames(heap, options), format, out);
  write_dot(diagram_of(heap, boxes_of(heap, options, kLeastShareInDot)), out);
}

}  // namespace biopsy
