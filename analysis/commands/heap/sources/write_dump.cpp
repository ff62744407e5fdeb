#include "commands/heap/sources/write_dump.h"

#include "base/io/compressor.h"
#include "heap/dump_format/dump_writer.h"
#include "heap/dump_format/redactor.h"
#include "heap/dump_format/object_counter.h"

namespace biopsy {
namespace {

WrittenDump save_heap(Target& target, const DumpOptions& options, Contents contents, Sink& out,
                      Monitor& monitor) {
  const Runtime& runtime = detect_runtime(target);
  check_heap_can_be_taken(runtime, target, options);
  if (runtime.dump_heap != nullptr) {
    ruby::Redactor redactor(out);
    ruby::ObjectCounter counter(contents == Contents::kRedacted ? redactor : out);
    const Duration pause = runtime.dump_heap(target, options, counter, monitor).pause;
    return {.objects = counter.objects(), .pause = pause};
  }
  const bool with_strings = contents == Contents::kWhole;
  if (!options.in_place) {
    WrittenDump dump;
    const auto write = [&](HeapListing& listing, const HeapOrigin& origin) {
      write_heap_dump(listing, origin, out, monitor);
      dump.objects = listing.object_count();
    };
    dump.pause = runtime.list_heap(target, options, with_strings, write, monitor);
    return dump;
  }
  // Through the graph, so that the stopped process does not wait for the disk. No hashes: a whole
  // string needs none, and a short secret can be found from one.
  const HeapColumns columns{.edge_notes = true, .text_bytes = with_strings ? kWholeStrings : 0};
  const TakenHeap taken = runtime.read_heap(target, options, columns, monitor);
  write_heap_dump(*taken.heap, out, monitor);
  return {.objects = taken.heap->graph().object_count(), .pause = taken.pause};
}

}  // namespace

WrittenDump write_dump(const Invocation& invocation, Target& target, const DumpOptions& options,
                       const std::string& path, Contents contents) {
  const auto file = invocation.create_file(path);
  const auto compressor = compressor_for(file->path(), *file);
  WrittenDump dump = save_heap(target, options, contents, *compressor, invocation.monitor());
  compressor->finish();
  file->commit();
  dump.file = file->path();
  dump.bytes = file->bytes();
  dump.method = !target.is_live() ? "core" : options.in_place ? "in-place" : "copy";
  return dump;
}

}  // namespace biopsy
