#include "ruby/live/dump_heap.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>

#include <cstdio>

#include "ruby/live/vm.h"

namespace biopsy::ruby {
namespace {

constexpr int kMostCopies = 3;
constexpr uint64_t kStreamBufferBytes = 1 << 20;  // each write is a stop of the copy
constexpr uint64_t kFilePointerOffset = 16;       // in RFile, which is public
constexpr uint64_t kLongestLoadPath = 4096;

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

// `require` would release the GVL, so the extension is loaded by hand.
bool load_objspace_from(Vm& vm, const std::string& folder) {
  const uint64_t library = vm.call("dlopen", {vm.c_string(folder + "/objspace.so"), RTLD_LAZY});
  const uint64_t init =
      library == 0 ? 0 : vm.call("dlsym", {library, vm.c_string("Init_objspace")});
  if (init != 0) vm.protect(Address(init));
  return init != 0;
}

void load_objspace(Vm& vm, Vm::Value object_space) {
  const uint64_t include_private = 1;
  const char* method = vm.ruby().is_at_least(3, 0) ? "_dump_all" : "dump_all";
  if (static_cast<int>(
          vm.protect("rb_obj_respond_to", {object_space, vm.id(method), include_private})) != 0) {
    return;
  }
  constexpr std::string_view kAlwaysLoaded = "/enc/encdb.so";
  if (const auto path = vm.ruby().loaded_library(kAlwaysLoaded)) {
    if (load_objspace_from(vm, path->substr(0, path->size() - kAlwaysLoaded.size()))) return;
  }
  const Vm::Value load_path = vm.protect("rb_gv_get", {vm.c_string("$LOAD_PATH")});
  for (uint64_t from_end = 1; from_end < kLongestLoadPath; ++from_end) {
    const Vm::Value entry = vm.call("rb_ary_entry", {load_path, 0 - from_end});
    if (entry == vm.nil()) break;
    if (load_objspace_from(vm, vm.text_of(vm.protect("rb_obj_as_string", {entry})))) return;
  }
  throw Error(fmt::format("the process cannot load objspace.so, the part of Ruby {} that writes "
                          "dumps: it is in none of its library folders.",
                          vm.ruby().version()),
              "Put this Ruby's objspace.so back beside its other extensions.");
}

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
  using Argument = BoundArgument;
  copy.redirect(
      vm.ruby().require("rb_io_bufwrite"),
      copy.bind(vm.ruby().require("fwrite"), {Argument::callers(1), Argument::constant(1),
                                              Argument::callers(2), Argument::constant(file)}));
  return {io, file};
}

void dump_all(Vm& vm, const DumpOptions& options, Sink& out) {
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

DumpResult dump_heap(Target& target, const DumpOptions& options, Sink& out, Monitor& monitor) {
  const Interpreter ruby(target);
  ProgressSink progress(out, monitor);
  DumpResult result;
  for (int copies = 1;; ++copies) {
    try {
      const std::unique_ptr<Copy> copy = target.make_copy(monitor);
      result.pause += copy->pause();
      Vm vm(*copy, ruby);
      dump_all(vm, options, progress);
      return result;
    } catch (const CopyFailed& failure) {
      if (copies == kMostCopies || progress.has_begun()) {
        throw Error(fmt::format("cannot dump {}: {} The process itself carries on.", target.name(),
                                failure.what()),
                    "Try again in a moment.");
      }
      monitor.warn(fmt::format("{} Taking another copy.", failure.what()));
    }
  }
}

}  // namespace biopsy::ruby
