#include "ruby/heap/dump_heap.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>

#include "ruby/heap/dump_in_place.h"
#include "ruby/heap/objspace.h"
#include "ruby/heap/proc_labeller.h"
#include "target/frozen_target.h"

namespace biopsy::ruby {
namespace {

constexpr int kMostCopies = 3;
constexpr uint64_t kStreamBufferBytes = 1 << 20;  // each write is a stop of the copy
constexpr uint64_t kFilePointerOffset = 16;       // in RFile, which is public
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

struct Stream {
  Vm::Value io;
  uint64_t file;  // the C library's
};

Stream open_stream(Vm& vm, Sink& out) {
  Copy& copy = vm.copy();
  const uint64_t descriptor = copy.open_output(out);
  const Vm::Value io = vm.protect("rb_io_fdopen", {descriptor, O_WRONLY, 0});
  const uint64_t file =
      vm.protect("rb_io_stdio_file", {copy.read<uint64_t>(Address(io) + kFilePointerOffset)});
  vm.call("setvbuf", {file, copy.allocate(kStreamBufferBytes).value(), _IOFBF, kStreamBufferBytes});

  // Releases 3.0 to 3.3 dump through rb_io_bufwrite(io, bytes, count), which releases the GVL.
  copy.redirect(
      vm.ruby().require("rb_io_bufwrite"),
      copy.bind(vm.ruby().require("fwrite"), {Operand::callers(1), 1, Operand::callers(2), file}));
  return {io, file};
}

void dump_all(Vm& vm, const DumpOptions& options, Sink& out) {
  if (options.collect_first) collect_without_finalizers(vm);
  vm.call("rb_gc_disable");  // also finishes a collection that is under way
  const Vm::Value object_space = vm.protect("rb_path2class", {vm.c_string("ObjectSpace")});
  load_objspace(vm, object_space);
  const Stream stream = open_stream(vm, out);
  const Vm::Value full = Vm::boolean(options.free_slots_too);
  if (vm.ruby().is_at_least(3, 2)) {
    const Vm::Value first_shape = Vm::integer(0);
    vm.send(object_space, "_dump_all", {stream.io, full, vm.nil(), first_shape});
  } else if (vm.ruby().is_at_least(3, 0)) {
    vm.send(object_space, "_dump_all", {stream.io, full, vm.nil()});
  } else {
    const Vm::Value keywords = vm.protect("rb_hash_new");
    vm.protect("rb_hash_aset", {keywords, vm.symbol("output"), stream.io});
    vm.protect("rb_hash_aset", {keywords, vm.symbol("full"), full});
    vm.send(object_space, "dump_all", {keywords});
  }
  vm.call("fflush", {stream.file});
}

}  // namespace

// Finalizers are the program's own code, and might release the GVL. Ruby calls them through
// rb_check_funcall, so for this long that does nothing.
void collect_without_finalizers(Vm& vm) {
  Copy& copy = vm.copy();
  const Address call_finalizer = vm.ruby().require("rb_check_funcall");
  const std::string original =
      copy.redirect(call_finalizer, copy.bind(vm.ruby().require("rb_thread_current"), {}));
  vm.call("rb_gc_enable");
  // Before Ruby 3.4, rb_gc_start leaves the finalizers of what it freed in their table.
  vm.send(vm.protect("rb_path2class", {vm.c_string("ObjectSpace")}), "garbage_collect");
  vm.protect("rb_gc_start");  // frees those finalizers
  copy.write(call_finalizer, original);
}

DumpResult dump_copy(Target& target, const DumpOptions& options, Sink& out, Monitor& monitor,
                     const std::function<void(const Copy&)>& afterwards) {
  const Interpreter checked(target);  // so that a Ruby that is refused costs no pause
  ProgressSink progress(out, monitor);
  DumpResult result;
  for (int copies = 1;; ++copies) {
    try {
      const std::unique_ptr<Copy> copy = target.make_copy(monitor);
      result.pause += copy->pause();
      const FrozenTarget frozen(target, *copy);  // the target may call exec meanwhile
      const Interpreter ruby(frozen);
      Vm vm(*copy, ruby, options.patience);
      ProcLabeller labeller(frozen, ruby, options.symbols_file, progress);
      dump_all(vm, options, labeller);
      labeller.finish();
      afterwards(*copy);
      return result;
    } catch (const CopyFailed& failure) {
      if (copies == kMostCopies || progress.has_begun()) throw;
      monitor.warn(fmt::format("{} Taking another copy.", failure.what()));
    }
  }
}

DumpResult dump_heap(Target& target, const DumpOptions& options, Sink& out, Monitor& monitor) {
  if (options.in_place) {
    ProgressSink progress(out, monitor);
    const Interpreter ruby(target);
    ProcLabeller labeller(target, ruby, options.symbols_file, progress);
    const DumpResult result = dump_in_place(target, ruby, options, labeller, monitor);
    labeller.finish();
    return result;
  }
  try {
    return dump_copy(target, options, out, monitor, [](const Copy&) {});
  } catch (const Unsafe& refusal) {
    throw Unsafe(refusal.what(), fmt::format("{} Or {}", refusal.next_step(), kUseInPlace));
  } catch (const CopyFailed& failure) {
    throw Error(fmt::format("cannot dump {}: {} The process itself carries on.", target.name(),
                            failure.what()),
                fmt::format("Try again, or {}", kUseInPlace));
  }
}

}  // namespace biopsy::ruby
