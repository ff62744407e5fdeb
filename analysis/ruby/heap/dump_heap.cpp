#include "ruby/heap/dump_heap.h"

#include <fcntl.h>

#include <cstdio>

#include "ruby/heap/dump_labeller.h"
#include "ruby/heap/objspace.h"

namespace biopsy::ruby {
namespace {

constexpr uint64_t kStreamBufferBytes = 128 << 10;  // each write is a stop of the copy
constexpr uint64_t kFilePointerOffset = 16;         // in RFile, which is public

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

}  // namespace

void dump_all(Vm& vm, HeapView* view, bool free_slots_too, Sink& out) {
  const Vm::Value object_space = vm.protect("rb_path2class", {vm.c_string("ObjectSpace")});
  load_objspace(vm, object_space);
  DumpLabeller labeller(view, out);
  const Stream stream = open_stream(vm, labeller);
  const Vm::Value full = Vm::boolean(free_slots_too);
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
  labeller.finish();
}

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

}  // namespace biopsy::ruby
