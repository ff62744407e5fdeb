#include "crystal/heap/read_heap.h"

#include "base/worker.h"
#include "crystal/gc/still_heap.h"
#include "crystal/heap/cell_listing.h"
#include "crystal/heap/fill_graph.h"
#include "crystal/heap/scan.h"

namespace biopsy::crystal {
namespace {

struct ScannedHeap {
  ScannedHeap(Target& target, const HeapOptions& options, const HeapColumns& columns,
              Monitor& monitor)
      : modules(target, target.recent_mappings()),
        catalog(target, modules, options.symbols_file, monitor),
        classes(catalog),
        heap(target, monitor),
        cells(scan_heap(heap.memory(), heap.blocks(), *heap.modules().executable(), classes,
                        columns, monitor)),
        holds(find_holds(heap, catalog, cells, monitor)) {}

  Findings findings(const Identities& identities) const {
    return {heap.memory(), cells, classes, identities, holds, heap.sample()};
  }

  HeapTotals totals() const {
    const gc::Totals& all = heap.blocks().totals();
    return {heap.pause(), all.heap_bytes, all.slack_bytes()};
  }

  // Before the copy is made, so that a wrong --symbols costs the target nothing.
  Modules modules;
  Catalog catalog;
  Classes classes;

  gc::StillHeap heap;
  Cells cells;
  std::vector<Hold> holds;
};

void warn_of_unnamed(uint64_t objects, const HeapOptions& options, Monitor& monitor) {
  if (objects == 0 || !options.symbols_file.empty()) return;
  monitor.warn(
      "this build does not name all its types, so some are shown by id. For names, pass --symbols "
      "with a build of the same source and -D flags, made without --release.");
}

}  // namespace

HeapTotals read_heap(Target& target, const HeapOptions& options, GraphBuilder& builder,
                     Monitor& monitor) {
  const ScannedHeap scanned(target, options, builder.columns(), monitor);
  const Cells& cells = scanned.cells;
  std::optional<Identities> identities;
  run_together([&] { identities.emplace(cells, scanned.classes, scanned.holds, monitor); },
               [&] {
                 builder.prepare(cells.count(), cells.link_count(), cells.texts.size());
                 place_cells(cells, builder);
               });
  warn_of_unnamed(fill_graph(scanned.findings(*identities), builder, monitor), options, monitor);
  return scanned.totals();
}

void list_heap(Target& target, const HeapOptions& options, bool with_strings,
               const std::function<void(HeapListing&, const HeapTotals&)>& use, Monitor& monitor) {
  const ScannedHeap scanned(target, options, {.labels = false}, monitor);
  const Identities identities(scanned.cells, scanned.classes, scanned.holds, monitor);
  CellListing listing(scanned.findings(identities), with_strings, monitor);
  warn_of_unnamed(listing.unnamed_objects(), options, monitor);
  use(listing, scanned.totals());
}

}  // namespace biopsy::crystal
