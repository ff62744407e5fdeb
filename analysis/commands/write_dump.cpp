#include "commands/write_dump.h"

#include "base/compressor.h"
#include "report/heap_dump_writer.h"
#include "ruby/dump/redactor.h"
#include "ruby/live/object_counter.h"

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
  // Through the graph, so that neither the copy nor the process waits for the disk.
  constexpr HeapColumns kSaved{.edge_notes = true, .hashes = true, .text_bytes = kWholeStrings};
  // Not even a hash, from which a short secret can be found.
  constexpr HeapColumns kRedacted{.edge_notes = true, .text_bytes = 0};
  const TakenHeap taken = runtime.read_heap(
      target, options, contents == Contents::kWhole ? kSaved : kRedacted, monitor);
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
