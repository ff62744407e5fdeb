#include "crystal/heap/read_heap.h"

#include <fmt/core.h>

#include "base/numbers.h"
#include "base/worker.h"
#include "crystal/gc/still_heap.h"
#include "crystal/heap/fill_graph.h"
#include "crystal/heap/scan.h"

namespace biopsy::crystal {

HeapTotals read_heap(Target& target, const HeapOptions& options, GraphBuilder& builder,
                     Monitor& monitor) {
  // Before the copy is made, so that a wrong --symbols costs the target nothing.
  const Modules modules(target, target.recent_mappings());
  const Catalog catalog(target, modules, options.symbols_file, monitor);
  const Classes classes(catalog);

  const gc::StillHeap heap(target, monitor);
  const Cells cells = scan_heap(heap.memory(), heap.blocks(), *heap.modules().executable(), classes,
                                builder.columns(), monitor);
  const std::vector<Hold> holds = find_holds(heap, catalog, cells, monitor);
  std::optional<Identities> identities;
  run_together([&] { identities.emplace(cells, classes, holds, monitor); },
               [&] { builder.prepare(cells.count(), cells.link_count(), cells.texts.size()); });
  const uint64_t unnamed = fill_graph(
      heap.memory(), {cells, classes, *identities, holds, heap.sample()}, builder, monitor);
  if (unnamed > 0 && options.symbols_file.empty()) {
    monitor.warn(fmt::format(
        "this build does not name the types of {}, so they are shown by id. For names, pass "
        "--symbols with a build of the same source and -D flags, made without --release.",
        format_count(unnamed, "object")));
  }
  const gc::Totals& totals = heap.blocks().totals();
  return {heap.pause(), totals.heap_bytes, totals.slack_bytes()};
}

}  // namespace biopsy::crystal
