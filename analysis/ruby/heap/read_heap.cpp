#include "ruby/heap/read_heap.h"

#include <fmt/core.h>

#include "heap/dump_format/dump_reader.h"
#include "heap/dump_format/dump_writer.h"
#include "heap/dump_format/framed_dump.h"
#include "heap/dump_format/redactor.h"
#include "ruby/heap/dump_heap.h"
#include "ruby/heap/dump_in_place.h"
#include "ruby/heap/dump_labeller.h"
#include "ruby/heap/estimate/list_memory.h"
#include "ruby/heap/listing/list_copy.h"
#include "ruby/injection/safe_point.h"
#include "target/frozen_target.h"

namespace biopsy::ruby {
namespace {

constexpr int kMostCopies = 3;
constexpr Duration kPatienceWithNativeCode = std::chrono::seconds(1);
constexpr std::string_view kUseInPlace =
    "use a heap command's --in-place, which needs no copy but holds the process up for the whole "
    "dump.";

class ProgressSink : public Sink {
 public:
  ProgressSink(Sink& out, Monitor& monitor) : out_(out), monitor_(monitor) {}

  void write(std::string_view bytes) override {
    out_.write(bytes);
    monitor_.progress("dumping the heap", bytes_ += bytes.size(), 0);
  }

  bool has_begun() const { return bytes_ > 0; }

 private:
  Sink& out_;
  Monitor& monitor_;
  uint64_t bytes_ = 0;
};

// Null where the layout is not proven.
std::unique_ptr<HeapView> try_view(const Target& target, const Interpreter& ruby,
                                   const DumpOptions& options) {
  try {
    return std::make_unique<HeapView>(target, ruby, options.symbols_file);
  } catch (const Error&) {
    if (!options.symbols_file.empty()) Modules(target, options.symbols_file);  // it may be that
    return nullptr;
  }
}

// A copy, stopped at a safe point with its collector off, unless it reaches none.
class PreparedCopy {
 public:
  PreparedCopy(Target& target, Copy& copy, const DumpOptions& options)
      : frozen(target, copy), ruby(frozen) {  // the target may call exec meanwhile
    // Reads can stand in for Ruby's help, so only a collection is worth a long wait.
    if (!try_safe_point(copy, std::min(options.patience, kPatienceWithNativeCode))) {
      const int thread = copy.threads().front().id;
      const bool collects =
          static_cast<int>(copy.call(thread, ruby.require("rb_during_gc"), {})) != 0;
      if (collects || options.collect_first || !try_view(frozen, ruby, options)) {
        vm.emplace(copy, ruby, options.patience);
      }
    }
    if (vm && options.collect_first) collect_without_finalizers(*vm);
    if (vm) vm->call("rb_gc_disable");  // also finishes a collection that is under way
    view = try_view(frozen, ruby, options);
    if (!vm && !view) throw CopyFailed(*obstacle);
  }

  FrozenTarget frozen;
  const Interpreter ruby;
  std::optional<Vm> vm;
  std::optional<std::string> obstacle;  // to a safe point
  std::unique_ptr<HeapView> view;

 private:
  bool try_safe_point(Copy& copy, Duration patience) try {
    vm.emplace(copy, ruby, patience);
    return true;
  } catch (const NoSafePoint& error) {
    obstacle = error.what();
    return false;
  }
};

// Gives the pause. A copy that fails is made again, as long as `can_start_again`.
Duration with_copy(Target& target, const DumpOptions& options, Monitor& monitor,
                   const std::function<void(PreparedCopy&, const Copy&)>& work,
                   const std::function<bool()>& can_start_again) try {
  const Interpreter checked(target);  // so that a Ruby that is refused costs no pause
  Duration pause{};
  for (int copies = 1;; ++copies) {
    try {
      const std::unique_ptr<Copy> copy = target.make_copy(monitor);
      pause += copy->pause();
      PreparedCopy prepared(target, *copy, options);
      work(prepared, *copy);
      return pause;
    } catch (const CopyFailed& failure) {
      if (copies == kMostCopies || !can_start_again()) throw;
      monitor.warn(fmt::format("{} Taking another copy.", failure.what()));
    }
  }
} catch (const Unsafe& refusal) {
  throw Unsafe(refusal.what(), fmt::format("{} Or {}", refusal.next_step(), kUseInPlace));
} catch (const CopyFailed& failure) {
  throw Error(fmt::format("cannot dump {}: {} The process itself carries on.", target.name(),
                          failure.what()),
              fmt::format("Try again, or {}", kUseInPlace));
}

DumpResult dump_labelled_in_place(Target& target, const DumpOptions& options, Sink& out,
                                  Monitor& monitor) {
  ProgressSink progress(out, monitor);
  const Interpreter ruby(target);
  const std::unique_ptr<HeapView> view = try_view(target, ruby, options);
  DumpLabeller labeller(view.get(), progress);
  const DumpResult result = dump_in_place(target, ruby, options, labeller, monitor);
  labeller.finish();
  return result;
}

Heap read_dump_of(const Target& target, const HeapColumns& columns, Monitor& monitor,
                  const std::function<void(Sink&)>& dump) {
  dump_format::DumpReader reader("the heap of " + target.name(), columns, monitor);
  dump(reader);
  return reader.finish();
}

// Only dump_all can look an object up in the tracer's table.
bool may_be_traced(Vm& vm) {
  const Vm::Value object_space = vm.protect("rb_path2class", {vm.c_string("ObjectSpace")});
  return static_cast<int>(vm.protect("rb_obj_respond_to",
                                     {object_space, vm.id("allocation_sourcefile"), 1})) != 0;
}

Heap read_copy(PreparedCopy& copy, const std::vector<Thread>& threads, const HeapColumns& columns,
               Monitor& monitor) {
  if (!copy.vm) {
    monitor.warn(*copy.obstacle + " So the heap was read without its help, and is an estimate.");
    return list_memory(*copy.view, threads, columns, monitor);
  }
  if (copy.view && !(columns.sites && may_be_traced(*copy.vm))) {
    return list_copy(*copy.vm, *copy.view, columns, monitor);
  }
  return read_dump_of(copy.frozen, columns, monitor, [&](Sink& reader) {
    ProgressSink progress(reader, monitor);
    dump_all(*copy.vm, copy.view.get(), false, progress);
  });
}

}  // namespace

TakenHeap read_heap(Target& target, const DumpOptions& options, const HeapColumns& columns,
                    Monitor& monitor, const std::function<void(Target&)>& afterwards) {
  TakenHeap taken;
  if (options.in_place) {
    taken.heap = std::make_shared<Heap>(read_dump_of(target, columns, monitor, [&](Sink& reader) {
      taken.pause = dump_labelled_in_place(target, options, reader, monitor).pause;
    }));
  } else if (target.is_live()) {
    const auto read = [&](PreparedCopy& prepared, const Copy& copy) {
      taken.heap = std::make_shared<Heap>(read_copy(prepared, copy.threads(), columns, monitor));
      if (afterwards) afterwards(prepared.frozen);
    };
    taken.pause = with_copy(target, options, monitor, read, [] { return true; });
  } else {
    if (options.collect_first) {
      throw UsageError("--gc is for a process: a core is read as it is.", "Leave it out.");
    }
    const Interpreter ruby(target);
    HeapView view(target, ruby, options.symbols_file);
    target.while_stopped([&](const std::vector<Thread>& threads) {
      taken.heap = std::make_shared<Heap>(list_memory(view, threads, columns, monitor));
    });
    if (afterwards) afterwards(target);
  }
  return taken;
}

DumpResult dump_heap(Target& target, const DumpOptions& options, Contents contents, Sink& out,
                     Monitor& monitor) {
  dump_format::Redactor redactor(out);
  dump_format::FramedDump framed(contents == Contents::kRedacted ? redactor : out);
  if (options.in_place) {
    return {dump_labelled_in_place(target, options, framed, monitor).pause, framed.finish()};
  }
  ProgressSink progress(framed, monitor);
  std::optional<Heap> estimate;
  const auto dump = [&](PreparedCopy& prepared, const Copy& copy) {
    if (prepared.vm) {
      dump_all(*prepared.vm, prepared.view.get(), options.free_slots_too, progress);
    } else {
      estimate.emplace(read_copy(prepared, copy.threads(), columns_to_save(contents), monitor));
    }
  };
  const Duration pause =
      with_copy(target, options, monitor, dump, [&] { return !progress.has_begun(); });
  if (!estimate) return {pause, framed.finish()};
  write_heap_dump(*estimate, out, monitor);
  return {pause, estimate->graph().object_count()};
}

}  // namespace biopsy::ruby
