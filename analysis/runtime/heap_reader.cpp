#include "runtime/heap_reader.h"

#include <fmt/core.h>

#include <utility>

#include "base/budget/budget.h"
#include "heap/dump_format/dump_writer.h"
#include "target/live_process.h"

namespace biopsy {
namespace {

const HeapReader& checked_reader(const Runtime& runtime, const Target& target,
                                 const DumpOptions& options) {
  const auto& reader = runtime.require<HeapReader>(target);
  if (options.in_place && !target.is_live()) {
    throw UsageError("--in-place is for a process: a core is read as it is.", "Leave it out.");
  }
  return reader;
}

// The first line of either format is a root that holds nothing. It gets the process and the time.
class StampedDump : public Sink {
 public:
  StampedDump(const Target& target, Sink& out) : out_(out) {
    const auto* process = dynamic_cast<const LiveProcess*>(&target);
    if (process == nullptr) return;
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    keys_ = fmt::format(R"(, "process":"{}", "taken_at_ms":{})",
                        process->processes().identity(process->pid()),
                        std::chrono::duration_cast<std::chrono::milliseconds>(now).count());
  }

  void write(std::string_view bytes) override {
    const size_t brace = keys_.empty() ? bytes.npos : bytes.find("}\n");
    if (brace == bytes.npos) return out_.write(bytes);
    out_.write(bytes.substr(0, brace));
    out_.write(std::exchange(keys_, {}));
    out_.write(bytes.substr(brace));
  }

 private:
  Sink& out_;
  std::string keys_;
};

}  // namespace

// No hashes: a whole string needs none, and a short secret can be found from one.
HeapColumns columns_to_save(Contents contents) {
  return {.edge_notes = true, .text_bytes = contents == Contents::kWhole ? kWholeStrings : 0};
}

DumpResult HeapReader::save_heap(Target& target, const DumpOptions& options, Contents contents,
                                 Sink& out, Monitor& monitor) const {
  const TakenHeap taken = read_heap(target, options, columns_to_save(contents), monitor);
  write_heap_dump(*taken.heap, out, monitor);
  return {taken.pause, taken.heap->graph().object_count()};
}

TakenHeap take_heap(const Runtime& runtime, Target& target, const DumpOptions& options,
                    const HeapColumns& columns, Monitor& monitor) try {
  return checked_reader(runtime, target, options).read_heap(target, options, columns, monitor);
} catch (const OverBudget& refusal) {  // all is freed, so a command may go on without the heap
  throw Unsafe(refusal.error().what(), refusal.error().next_step());
}

DumpResult save_heap(const Runtime& runtime, Target& target, const DumpOptions& options,
                     Contents contents, Sink& out, Monitor& monitor) {
  StampedDump stamped(target, out);
  return checked_reader(runtime, target, options)
      .save_heap(target, options, contents, stamped, monitor);
}

}  // namespace biopsy
